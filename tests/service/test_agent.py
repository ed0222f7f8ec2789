"""OpenSSH and git sign with the service's keys. None of them sees the user's agent or files."""

import os
import shutil
import subprocess

import pytest

from pynq_driver.device.service import wire
from pynq_driver.server import agent
from tests.references.openssh import ssh_keygen
from tests.references.openssl import openssl, openssl_key
from tests.service.services import PATIENCE, exchange, in_process, read_frame
from tests.service.sshd import sshd

NAMES = ["Ed25519", "P-256", "P-384", "P-521"]


@pytest.fixture(scope="module")
def running():
    files = {f"{name}.pem": openssl_key(name) for name in (*NAMES[1:], "X25519", "secp256k1")}
    files["Ed25519.pem"] = openssl("genpkey", "-algorithm", "Ed25519")
    with in_process("model", files) as service:
        for name in NAMES:
            public = service.connect().key(name).public_key().to_openssh()
            (service.folder / f"{name}.pub").write_bytes(public)
        yield service


def tool(service, *command, check=True, **options):
    environment = {"PATH": os.environ["PATH"], "HOME": str(service.folder)}
    environment |= {"SSH_AUTH_SOCK": service.agent, "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(
        list(map(str, command)),
        cwd=service.folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        **({"input": ""} | options),
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def allowed_signers(service, name):
    (service.folder / "signers").write_text(f"board {(service.folder / f'{name}.pub').read_text()}")
    return service.folder / "signers"


def test_ssh_add_lists_the_keys_that_openssh_has_a_type_for(running):
    listed = [line.split()[1:3] for line in tool(running, "ssh-add", "-l").stdout.splitlines()]
    prints = [ssh_keygen("-lf", running.folder / f"{name}.pub").split()[1] for name in NAMES]
    assert listed == [[each.decode(), name] for each, name in zip(prints, NAMES, strict=True)]


@pytest.mark.parametrize("name", NAMES)
def test_ssh_keygen_verifies_what_the_agent_signed(running, name):
    sign = "ssh-keygen", "-Y", "sign", "-f", f"{name}.pub", "-n", "file"
    (running.folder / "signature").write_text(tool(running, *sign, input="hello").stdout)
    verify = "ssh-keygen", "-Y", "verify", "-I", "board", "-n", "file", "-s", "signature", "-f"
    tool(running, *verify, allowed_signers(running, name), input="hello")
    assert tool(running, *verify, "signers", input="other", check=False).returncode


def test_git_signs_a_commit(running):
    settings = {
        "user.name": "board",
        "user.email": "board@localhost",
        "gpg.format": "ssh",
        "user.signingkey": running.folder / "P-256.pub",
        "gpg.ssh.allowedSignersFile": allowed_signers(running, "P-256"),
    }
    git = ["git", *(word for pair in settings.items() for word in ("-c", "{}={}".format(*pair)))]
    tool(running, *git, "init")
    tool(running, *git, "commit", "--allow-empty", "-S", "-m", "Signed")
    assert 'Good "git" signature for board' in tool(running, *git, "verify-commit", "HEAD").stderr


def test_keys_cannot_be_added_or_removed(running):
    ssh_keygen("-t", "ed25519", "-N", "", "-f", running.folder / "extra")
    for change in ("extra", "-D"):
        assert tool(running, "ssh-add", change, check=False).returncode == 1
    assert len(tool(running, "ssh-add", "-l").stdout.splitlines()) == len(NAMES)
    opened = running.raw(running.agent)
    assert exchange(opened, wire.HEAD.pack(1 << 20, agent.SIGN_REQUEST)) == (agent.FAILURE, b"")
    assert read_frame(opened) is None


@pytest.fixture(scope="module")
def certified(running):
    """The same keys, each with a certificate. Three more certificates are unfit."""
    ssh_keygen("-t", "ecdsa", "-N", "", "-f", authority := running.folder / "authority")
    files = {f"{name}.pem": (running.keys / f"{name}.pem").read_bytes() for name in NAMES}
    for name in NAMES:
        ssh_keygen("-s", authority, "-I", name, "-n", "board", running.folder / f"{name}.pub")
        files[f"{name}-cert.pub"] = (running.folder / f"{name}-cert.pub").read_bytes()
    whole = files["P-256-cert.pub"]
    files["P-256-cert.pub"] = b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n")
    files |= {"other.pem": openssl_key(), "other-cert.pub": whole, "orphan-cert.pub": whole}
    files |= {"cut.pem": files["P-256.pem"], "cut-cert.pub": whole[:401]}
    with in_process("software", files) as service:
        (service.folder / "signers").write_text(
            f"board cert-authority {(running.folder / 'authority.pub').read_text()}"
        )
        yield service


@pytest.mark.parametrize("name", NAMES)
def test_it_signs_under_a_certificate(certified, name):
    listed = tool(certified, "ssh-add", "-L").stdout.splitlines()
    (line,) = (each for each in listed if "-cert-v01@" in each and each.endswith(f" {name}"))
    (certified.folder / "offered.pub").write_text(line)
    signed = tool(certified, "ssh-keygen", "-Y", "sign", "-f", "offered.pub", "-n", "file")
    (certified.folder / "signature").write_text(signed.stdout)
    verify = "ssh-keygen", "-Y", "verify", "-n", "file", "-s", "signature", "-f", "signers", "-I"
    tool(certified, *verify, "board")
    assert tool(certified, *verify, "another", check=False).returncode


def test_what_cannot_sign_is_not_offered(certified):
    certified.connect().keys.new("exchanging", uses="exchange")
    listed = tool(certified, "ssh-add", "-L").stdout
    assert listed.count("-cert-v01@") == len(NAMES) and "exchanging" not in listed
    for name, cause in {"other": "it is a", "cut": "it is not", "orphan": "no key"}.items():
        assert f"{name}-cert.pub': {cause}" in certified.log.read_text()


@pytest.mark.full
def test_ssh_logs_in(running):
    ssh_keygen("-t", "ed25519", "-N", "", "-f", running.folder / "host")
    with sshd(running.folder, f"HostKey {running.folder}/host") as ssh:
        assert tool(running, *ssh, "true", check=False).returncode == 255
        for name in NAMES:
            shutil.copy(running.folder / f"{name}.pub", running.folder / "authorized")
            assert tool(running, *ssh, "echo in").stdout.endswith("in\n")

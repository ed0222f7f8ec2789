"""OpenSSH and git sign with the service's keys. None of them sees the user's agent or files."""

import getpass
import os
import shutil
import socket
import subprocess

import pytest

from pynq_driver.device.service import wire
from pynq_driver.server import agent
from tests.references.openssh import ssh_keygen
from tests.references.openssl import openssl, openssl_key
from tests.service.services import PATIENCE, exchange, in_process, read_frame, wait_until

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


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.mark.full
def test_ssh_logs_in(running):
    folder, port = running.folder, free_port()
    ssh_keygen("-t", "ed25519", "-N", "", "-f", folder / "host")
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/authorized\nAuthenticationMethods publickey\n"
        "PermitUserRC no\nUsePAM no\n"
    )
    if os.geteuid() == 0:  # Debian's sshd needs it, and leaves it to its own unit to make.
        os.makedirs("/run/sshd", 0o755, exist_ok=True)
    program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "run make ssh-server"
    log = folder / "sshd.log"
    log.touch()
    settings = "BatchMode=yes", f"UserKnownHostsFile={folder}/known", "IdentityFile=none"
    ssh = ["ssh", "-F", "none", *(f"-o{each}" for each in settings), "-p", str(port)]
    ssh += [f"-oIdentityAgent={running.agent}", f"{getpass.getuser()}@127.0.0.1"]
    with subprocess.Popen([program, "-D", "-f", folder / "sshd_config", "-E", log]) as sshd:
        try:
            wait_until(lambda: "listening" in log.read_text() or sshd.poll() is not None)
            assert tool(running, *ssh, "true", check=False).returncode == 255
            for name in NAMES:
                shutil.copy(folder / f"{name}.pub", folder / "authorized")
                assert tool(running, *ssh, "echo in").stdout.endswith("in\n"), log.read_text()
        finally:
            sshd.terminate()

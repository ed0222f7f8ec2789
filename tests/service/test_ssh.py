"""Clients whose address is ssh://..., through a mock of `ssh` and through the real one."""

import getpass
import os
import shlex
import shutil
import socket
import sys
import time

import pytest

import pynq_driver as ecc
from pynq_driver.device.service import link, ssh
from tests.references.openssh import ssh_keygen
from tests.references.pyca import Twin
from tests.service.conftest import KEYS
from tests.service.services import ROOT, TOY, wait_until
from tests.service.test_backend import toy_multiple


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts shell scripts first on the PATH, beginning with this tree's `pynq-ecc`."""

    def script(name, text):
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)

    python = f"env PYTHONPATH={shlex.quote(str(ROOT))} {shlex.quote(sys.executable)}"
    script("pynq-ecc", f'exec {python} -m pynq_driver "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return script


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("ssh://pynq", ["--", "pynq"]),
        ("ssh://xilinx@pynq.invalid:2222/", ["-p", "2222", "--", "xilinx@pynq.invalid"]),
        ("ssh://me@[::1]", ["--", "me@::1"]),
    ],
)
def test_the_command(address, words):
    assert ssh.ssh_command(address)[2:-1] == words


def test_a_sockets_path_stays_one_word():
    path = "/a b/'$(c)`d`;\"e"
    assert shlex.split(ssh.ssh_command(f"ssh://pynq{path}")[-1])[-2:] == ["--socket", path]


@pytest.mark.parametrize(
    "rest",
    ["", "-oProxyCommand=x", "-l@a", "a@-F", "a b", "$(x)@a", "a;b", "a:0", "a:-1", "a\n", "a/b\n"],
)
def test_an_address_cannot_hold_an_option_or_a_command(install, tmp_path, rest):
    install("ssh", f"touch {tmp_path}/ran")
    with pytest.raises(ecc.InvalidArgument, match="not of the form"):
        ecc.connect("service", address=f"ssh://{rest}")
    assert not (tmp_path / "ran").exists()


def test_a_system_without_unix_sockets_is_served(service, install, monkeypatch):
    install("ssh", 'for last; do :; done; exec sh -c "exec $last"')
    monkeypatch.setenv("PYNQ_ECC_SERVICE", service.path)
    monkeypatch.delattr(socket, "AF_UNIX")
    with pytest.raises(ecc.BackendUnavailable, match=r"no Unix sockets.*ssh://"):
        ecc.connect("service")
    with ecc.connect("service", address="ssh://xilinx@pynq.invalid") as device:
        assert device.multiply(TOY, 6, TOY.generator) == toy_multiple(6)
        assert device.keys.new("large", "Ed25519") and device.service.address.startswith("ssh:")
        key, message = device.key("large"), bytes(300_000)
        key.public_key().to_cryptography().verify(key.sign(message), message)
        device.keys.remove("large")
        process = device._supervisor.connection._link._process
    assert process.returncode is not None


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo 'Permission denied (publickey).' >&2", "Permission denied"),
        ("echo Welcome to the board; exec cat", "bashrc"),
        ("exec pynq-ecc relay --socket /no/such/socket", "nothing listens there"),
    ],
)
def test_a_failure_names_its_cause(install, script, cause):
    install("ssh", script)
    with pytest.raises(ecc.BackendUnavailable, match=cause):
        ecc.connect("service", address="ssh://pynq.invalid")


def test_a_pulled_cable_is_waited_for_once(install, monkeypatch):
    install("ssh", "exec sleep 600")
    monkeypatch.setattr(ssh, "LOGIN_SECONDS", 0.1)
    monkeypatch.setattr(ssh, "RETRY_SECONDS", 600)
    tunnel = ssh.SshLink("ssh://pynq.invalid")
    tunnel.open()
    tunnel.send(bytes(1 << 20))
    with pytest.raises(link.LinkError, match="no sign of life"):
        tunnel.read_frame()
    tunnel.close()
    with pytest.raises(link.LinkError, match="fell silent"):
        tunnel.open()


def test_the_relay_passes_the_heartbeat_on(service, install, monkeypatch):
    install("ssh", f"exec pynq-ecc relay --socket {service.path}")
    kinds, read = [], ssh.SshLink._read_up_to

    def beat_until_heard():
        while not any(each.endswith(b"\0\1\x84") for each in kinds):
            os.utime(service.path)
            time.sleep(0.05)

    monkeypatch.setattr(ssh.SshLink, "_read_up_to", lambda *a: kinds.append(r := read(*a)) or r)
    service.server.call_soon(beat_until_heard)
    wait_until(lambda: not service.server._soon)
    with ecc.connect("service", address="ssh://pynq.invalid") as device:
        assert device.key_names() == list(KEYS)


@pytest.mark.full
def test_through_openssh(service, install, tmp_path):
    """`sshd -i` is ssh's proxy command, so no port is opened."""
    for name in ("host", "user"):
        ssh_keygen("-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name)
    (tmp_path / "known").write_text(f"pynq.invalid {(tmp_path / 'host.pub').read_text()}")
    (tmp_path / "sshd_config").write_text(
        f"HostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/user.pub\nStrictModes no\n"
        f"SetEnv PATH={tmp_path}:/usr/bin:/bin HOME={tmp_path}\nPermitUserRC no\n"
    )
    sshd = shutil.which("sshd") or "/usr/sbin/sshd"
    (tmp_path / "config").write_text(
        f"ProxyCommand {sshd} -i -f {tmp_path}/sshd_config\nIdentityFile {tmp_path}/user\n"
        f"UserKnownHostsFile {tmp_path}/known\nBatchMode yes\nIdentityAgent none\n"
    )
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", 0o755, exist_ok=True)
    install("ssh", f'exec {shutil.which("ssh")} -F {tmp_path}/config "$@"')
    address = f"ssh://{getpass.getuser()}@pynq.invalid{service.path}"
    with ecc.connect("service", address=address) as device:
        assert Twin(*KEYS["gateway"]).accepts(device.key("gateway").sign(b"a"), b"a")
        assert device.multiply(TOY, 6, TOY.generator) == toy_multiple(6)

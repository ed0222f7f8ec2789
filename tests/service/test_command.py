"""`pynq-ecc serve` as a process: its start, its end and its restart."""

import grp
import os
import signal
import stat
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import pynq_driver as ecc
from pynq_driver.cli import main
from tests.commands.test_docs import examples
from tests.references.openssl import openssl, openssl_key, openssl_public
from tests.references.pyca import Twin
from tests.service.services import ROOT, TOY, in_process, in_thread, wait_until
from tests.service.test_backend import ENDLESS, toy_multiple

GATEWAY = openssl_key()
GROUP = grp.getgrgid(os.getgid()).gr_name


@pytest.fixture(scope="module")
def running():
    files = {
        "gateway.pem": GATEWAY,
        "cut.pem": GATEWAY[:100],
        "public.pem": openssl_public(GATEWAY),
        "locked.pem": openssl("pkey", "-aes128", "-passout", "pass:word", input=GATEWAY),
        "notes.txt": b"hello",
        "Z key.PEM": b"\xef\xbb\xbf" + openssl_key("X25519").replace(b"\n", b"\r\n"),
    }
    with in_process("software", files, "--group", GROUP) as service:
        yield service


def test_bad_key_files_are_named_and_left_out(running):
    assert running.connect().key_names() == ["Z key", "gateway"]
    log = running.log.read_text()
    for name in ("cut.pem", "public.pem", "locked.pem", "notes.txt"):
        assert f"left out '{running.keys / name}': " in log
    assert GATEWAY.splitlines()[1].decode() not in log


def test_the_sockets_permissions(running):
    assert {stat.S_IMODE(os.stat(each).st_mode) for each in (running.path, running.agent)} == {
        0o660
    }
    with in_thread("software") as private:
        assert stat.S_IMODE(os.stat(private.path).st_mode) == 0o600


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux pipes core dumps to a handler")
def test_the_kernel_is_told_to_hand_no_core_dump_to_a_crash_handler():
    script = """
import ctypes
from pynq_driver.server.process import set_limits
set_limits()
print(ctypes.CDLL(None).prctl(3))  # PR_GET_DUMPABLE
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT) == b"0\n"


def test_commands_take_a_named_key(running, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("message").write_bytes(b"hello")
    Path("public").write_bytes(openssl_public(GATEWAY))
    named = ["--key-name", "gateway", "--backend", "service", "--address", running.path]
    assert main(["sign", *named, "message", "--out", "signature"]) == 0
    openssl("dgst", "-sha256", "-verify", "public", "-signature", "signature", "message")
    assert main(["encrypt", *named, "message", "--out", "ciphertext"]) == 0
    assert main(["decrypt", *named, "ciphertext", "--out", "again"]) == 0
    assert Path("again").read_bytes() == b"hello"
    assert main(["convert", *named, "--format", "jwk", "--out", "stolen"]) == 2
    assert "cannot be exported" in capsys.readouterr().err and not Path("stolen").exists()


def test_the_pages_examples(running, monkeypatch):
    monkeypatch.setenv("PYNQ_ECC_SERVICE", running.path)
    exec(compile(examples("service.md", "python"), "service.md", "exec"), {})


def test_a_second_service_leaves_the_first_alone(running, capsys):
    serve = ["serve", "--backend", "software", "--socket"]
    assert main([*serve, running.path]) == 3
    assert "already listens" in capsys.readouterr().err
    assert running.connect().key("gateway").sign(b"a")


def test_what_it_refuses_to_start_with(running, capsys):
    free, file = str(running.folder / "free"), str(running.keys / "notes.txt")
    for arguments, cause in (
        ([file], "is not a socket"),
        (["ssh://pynq.invalid"], "only at a socket's path"),
        ([free + "x" * 200], "at most 103 bytes"),
        ([free, "--ssh-agent", free], "a path each"),
        ([free, "--keys", free + "2"], "No such file"),
        ([free, "--group", "no such group"], "no group named"),
        ([free, "--password-file", file], "give --keys"),
        ([free, "--audit", str(running.folder)], "Is a directory"),
        ([free, "--audit", str(running.keys / "gateway.pem")], "another file"),
        ([free, "--cycle-limit", "0"], "--cycle-limit must be"),
    ):
        assert main(["serve", "--backend", "software", "--socket", *arguments]) == 2
        assert cause in capsys.readouterr().err and not os.path.exists(free)
    assert Path(file).read_bytes() == b"hello"


def test_a_forked_child_and_its_parent_each_get_their_own_replies(running):
    script = """
import os, pynq_driver as ecc
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
key = ecc.connect().key("gateway")
public = key.public_key().to_cryptography()
child = os.fork()
for index in range(200):
    message = b"%d %d" % (child, index)
    public.verify(key.sign(message), message, ec.ECDSA(hashes.SHA256()))
raise SystemExit(child and os.waitstatus_to_exitcode(os.wait()[1]))
"""
    subprocess.run([sys.executable, "-c", script], env=running.environment, check=True)


def test_a_restart_costs_each_client_one_clear_error(caplog):
    twin = Twin("P-256", 99)
    toy = ecc.connect("software").private_key(TOY, 11).to_pem()
    with in_process("model", {"toy.pem": toy, "other.pem": toy}) as service:
        strict, lenient, holder = (
            service.connect(),
            service.connect("auto"),
            service.connect("auto"),
        )
        own, named, other = lenient.private_key("P-256", 99), *map(holder.key, ("toy", "other"))
        assert strict.multiply(TOY, 5, TOY.generator) == toy_multiple(5)
        service.kill()
        assert twin.accepts(own.sign(b"a"), b"a") and twin.accepts(own.sign_many([b"b"])[0], b"b")
        assert (lenient.last_run.backend, lenient.fallbacks) == ("software", 2)
        assert "in software" in caplog.text and "has stopped or restarted" in caplog.text

        (service.keys / "other.pem").write_bytes(GATEWAY)
        service.start()  # over the socket that the killed one left
        calls = {
            lambda: strict.multiply(TOY, 5, TOY.generator): toy_multiple(5),
            lambda: named.exchange(toy_multiple(2)): bytes([toy_multiple(22)[0]]),
        }
        for call, expected in calls.items():
            with pytest.raises(ecc.HardwareError, match="has stopped or restarted"):
                call()
            assert call() == expected
        assert twin.accepts(own.sign(b"a"), b"a") and lenient.last_run.backend == "service"
        with pytest.raises(ecc.InvalidKey, match="another key named 'other' now"):
            other.sign(b"a")


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(
    ("limit", "signals", "status", "outcome"),
    [(300_000, 1, 0, "had not stopped"), (10**10, 2, 130, "has stopped or restarted")],
)
def test_sigterm_finishes_what_runs_and_a_second_one_wipes_it(limit, signals, status, outcome):
    def ticks():
        return int(Path(f"/proc/{service.process.pid}/stat").read_text().split()[13])

    def stop():
        for _ in range(signals):
            before = ticks()
            wait_until(lambda before=before: ticks() > before + 5)
            service.process.send_signal(signal.SIGTERM)

    with in_process("model", {}, "--cycle-limit", str(10**10)) as service:
        device, program = service.connect(), ecc.assemble(ENDLESS)
        threading.Thread(target=stop, daemon=True).start()
        with pytest.raises(ecc.Error, match=outcome):
            program(device, 1, cycle_limit=limit)
        assert service.process.wait() == status
        assert not os.path.exists(service.path) and not os.path.exists(service.agent)

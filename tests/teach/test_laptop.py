"""The library and the commands, with only what a Windows laptop has. Windows itself is not run."""

import os
import subprocess
import sys

import pytest

from tests.references.pyca import Twin
from tests.teach import laptop


@pytest.fixture
def on_a_laptop(tmp_path):
    def run(script):
        environment = os.environ | laptop.ENVIRONMENT
        command = [sys.executable, "-c", laptop.prelude() + script]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode("cp1252")
        return done.stdout.decode("cp1252")

    return run


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("import fcntl", "Windows has no fcntl"),
        ("import os; os.geteuid()", "Windows has no os.geteuid"),
        ("from os import fork", "cannot import name 'fork'"),
        ("import pathlib; pathlib.Path('file').write_text('')", "EncodingWarning"),
        ("import pynq", "import of pynq halted"),
        ("import subprocess; subprocess.run('sh')", "FileNotFoundError"),
    ],
)
def test_the_laptop_lacks_what_windows_lacks(on_a_laptop, script, cause):
    with pytest.raises(AssertionError, match=cause):
        on_a_laptop(script)


def test_each_back_end_that_needs_no_tool_signs(on_a_laptop):
    printed = on_a_laptop("""
import asyncio
import pynq_driver as ecc
for backend in ("model", "software", "best", "auto"):
    with ecc.connect(backend) as device:
        key = device.private_key("P-256", 77)
        signatures = [key.sign(b"m"), *key.sign_many([b"m"]), asyncio.run(key.sign_async(b"m"))]
        print(device.backend, *(signature.hex() for signature in signatures))
""")
    rows = [line.split() for line in printed.splitlines()]
    assert [row[0] for row in rows] == ["model", "software", "model", "software"]
    signatures = [bytes.fromhex(signature) for row in rows for signature in row[1:]]
    assert [Twin("P-256", 77).accepts(each, b"m") for each in signatures] == [True] * 12


def test_the_commands(on_a_laptop, tmp_path):
    (tmp_path / "message").write_bytes(b"line\r\nline\n\x1a")
    (tmp_path / "square.s").write_bytes(b".modulus 23\r\n.input x\r\n.output x\r\nMUL x, x, x\r\n")
    lines = [
        "demo",
        "keygen --out private.pem",
        "pubkey --key private.pem --out public.pem",
        "sign --key private.pem --out signature message",
        "verify --key public.pem --signature signature message",
        "ecdh --key private.pem --peer public.pem",
        "encrypt --key public.pem --out sealed message",
        "decrypt --key private.pem --out opened sealed",
        "asm square.s --out square.json",
        "disasm square.json",
        "run square.json 7 --trace",
        "notebooks lessons --solutions",
    ]
    printed = on_a_laptop(f"""
from pynq_driver.cli import main
for line in {lines}:
    assert main(line.split()) == 0, line
""")
    assert "Back end: model" in printed
    assert "x = 3" in printed
    assert (tmp_path / "opened").read_bytes() == (tmp_path / "message").read_bytes()

"""What is signed, locked and judged is what the user meant, and status 1 is a verdict."""

import base64
import csv
import hashlib
import io
from pathlib import Path

import pytest

from pynq_driver.cli import options
from pynq_driver.cli.digests import read_digest
from pynq_driver.crypto.keys.formats import passwords
from tests.references.openssl import openssl, openssl_key

DIGEST = hashlib.sha256(b"message").digest()
LINE = f"SHA2-256(firmware-release-image.bin)= {DIGEST.hex()}\n"


@pytest.fixture(autouse=True)
def files(command, monkeypatch):
    monkeypatch.setattr(passwords, "_ITERATIONS", 10)
    Path("key.pem").write_bytes(openssl_key())
    Path("file").write_bytes(b"message")
    openssl("dgst", "-sign", "key.pem", "-out", "file.sig", "file")


@pytest.mark.parametrize(
    "text",
    [
        *(LINE.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")),
        LINE.replace("firm", "f\xefrm").encode("latin-1"),
        f"0x{DIGEST.hex()}".encode("utf-32"),
        f"{DIGEST.hex()}  file\0".encode(),
        f"\x1b[32m{DIGEST.hex(':')}\x1b[0m".encode(),
        base64.b64encode(DIGEST),
        base64.b85encode(DIGEST[:16]),
        DIGEST[:16].hex().encode(),
        str(int.from_bytes(DIGEST, "big")).encode(),
        "\u041f\u0440\u0438\u0432\u0435\u0442, \u043c\u0438\u0440\n".encode(),
    ],
)
def test_text_is_no_digest(command, text):
    Path("digest").write_bytes(text)
    for line in ("sign --out new", "verify --signature file.sig"):
        finished = command(f"{line} --key key.pem --digest digest")
        assert finished.status == 2 and "is text" in finished.err


def test_the_advice_on_digests_works(command):
    openssl("dgst", "-binary", "-out", "digest", "file")
    assert command("verify --key key.pem --signature file.sig --digest digest").status == 0


def test_real_digests_of_every_length_are_taken():
    for length in range(1, 129):
        for seed in range(20):
            digest = hashlib.shake_128(bytes([length, seed])).digest(length)
            assert read_digest(io.BytesIO(digest), "digest") == digest


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("correct horse\r\n".encode("utf-16"), "UTF-16"),
        ("\u010aorrect".encode("utf-16"), "UTF-16"),
        ("correct horse".encode("utf-16-le"), "UTF-16"),
        ("correct horse".encode("utf-32"), "UTF-32"),
        (b"a\n" + bytes(range(30)), "binary"),
        (b"a" * 2**21, "1 MB"),
    ],
    ids=range(6),
)
def test_a_password_file_that_would_be_misread_locks_nothing(command, contents, cause):
    Path("password").write_bytes(contents)
    finished = command("keygen --password-file password --out new")
    assert finished.status == 2 and cause in finished.err and not Path("new").exists()
    openssl("pkey", "-in", "key.pem", "-aes256", "-passout", "pass:correct horse", "-out", "locked")
    assert cause in command("pubkey --key locked --password-file password").err


def test_a_utf16_file_opens_the_key_that_the_first_release_locked_with_it(command, software):
    Path("password").write_bytes("horse\r\n".encode("utf-16"))
    key = software.generate_key("P-192")
    Path("locked").write_bytes(key.to_pem(password="horse".encode("utf-16")))
    assert command("pubkey --key locked --password-file password").out == key.public_key().to_pem()


@pytest.mark.parametrize("contents", [b"horse \n", b"horse\t\r\n", "horse\xa0".encode(), b" horse"])
def test_a_stray_space_in_a_password_file_is_named(command, contents):
    openssl("pkey", "-in", "key.pem", "-aes256", "-passout", "pass:horse", "-out", "locked")
    Path("password").write_bytes(contents)
    finished = command("pubkey --key locked --password-file password")
    assert finished.status == 2 and "with a space" in finished.err
    assert "with a space" in command("keygen --password-file password --out new").err
    assert command("pubkey --key new --password-file password").status == 0


def test_a_windows_password_file_opens_what_openssl_locked_with_it(command):
    Path("password").write_bytes("horse\r\n".encode("utf-8-sig"))
    openssl("pkey", "-in", "key.pem", "-aes256", "-passout", "file:password", "-out", "locked")
    assert command("pubkey --key locked --password-file password").status == 0


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("import sys\nsys.exit(0)", 2),
        ("def make():\n    raise SystemExit(1)", 2),
        ("def make():\n    return undefined_name", 2),
        ("def make():\n    return 1 + ''", 2),
        ("raise BaseException", 1),
        ("import pynq_driver\ndef make():\n    raise pynq_driver.InvalidSignature", 3),
        ("input()", 1),
        ("import os\nos._exit(0)", 2),
    ],
)
def test_a_core_file_decides_no_verdict(command, source, line):
    Path("mine.py").write_text(source)
    Path("p.s").write_text(".modulus 23\n.input x\n.output z\nMUL z, x, x\n")
    for finished in (
        command("verify --key key.pem --signature file.sig --core mine.py:make key.pem"),
        command("check p.s --core mine.py:make", None),
        command("sweep --core mine.py:make --parameter width --values 64", None),
    ):
        assert finished.status == 2 and f"mine.py, line {line}" in finished.err
        assert "Traceback" not in finished.err


def test_a_core_file_touches_neither_the_output_nor_the_directory(command):
    Path("mine.py").write_text(
        "import os\nfrom hw.spec.cores import FAST\nprint('loading')\nos.chdir('/')\n"
    )
    finished = command("pubkey --key key.pem --core mine.py:FAST")
    assert finished.out == openssl("pkey", "-in", "key.pem", "-pubout")


@pytest.mark.parametrize("error", [MemoryError(), KeyError("x"), SystemExit(0), SystemExit(1)])
def test_no_other_failure_looks_like_a_verdict(command, monkeypatch, error):
    def connect(*_, **__):
        raise error

    monkeypatch.setattr(options, "connect", connect)
    assert command("verify --key key.pem --signature file.sig file").status == 3


def sweep(command, parameter, values):
    Path("mine.py").write_text(
        "from pynq_driver import cores\n"
        "def make(label='a', field_bits=1):\n"
        "    return cores.toy_core()\n"
    )
    line = f"sweep --no-synthesis --core mine.py:make --parameter {parameter} --values={values}"
    return command(line, None).out.decode()


def test_a_sweeps_text_stays_text(command):
    lines = sweep(command, "label", "=1+1,@SUM(A1),+a,-a,1/2,a;=1,plain,-3").splitlines()
    cells = [line.partition(",")[0] for line in lines[1:]]
    assert cells == ["'=1+1", "'@SUM(A1)", "'+a", "'-a", "'1/2", '"a;=1"', "plain", "-3"]


def test_a_parameter_that_is_named_like_a_column_keeps_its_own(command):
    [row] = csv.DictReader(io.StringIO(sweep(command, "field_bits", "555")))
    assert (row["parameter_field_bits"], row["field_bits"]) == ("555", "28")

"""ECIES on files of any size, and SM2's limits."""

import io
import os
import random
import subprocess
import sys
import tracemalloc

import pytest
from cryptography.hazmat.primitives import hashes, hmac, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.x963kdf import X963KDF

import pynq_driver as ecc
from pynq_driver.crypto.schemes.sm2 import encryption as sm2
from tests.commands.processes import ENVIRONMENT, PROGRAM

MIB = 1 << 20
MESSAGE = random.Random(0).randbytes(3 * MIB + 5)


class Pipe(io.RawIOBase):
    """It cannot seek, and its reads are short."""

    def __init__(self, data):
        self._file = io.BytesIO(data)

    def read(self, size):
        return self._file.read(min(size, 70_001 if self._file.tell() > 300 else 7))


@pytest.fixture(scope="module")
def key(openssl_software):
    return openssl_software.generate_key("P-256")


def opened_by_pyca(key, sealed):
    ephemeral, body, tag = sealed[:65], sealed[65:-32], sealed[-32:]
    peer = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), ephemeral)
    shared = serialization.load_der_private_key(key.to_der(), None).exchange(ec.ECDH(), peer)
    keys = X963KDF(hashes.SHA256(), 64, ephemeral).derive(shared)
    mac = hmac.HMAC(keys[32:], hashes.SHA256())
    mac.update(body)
    mac.verify(tag)
    return Cipher(algorithms.AES(keys[:32]), modes.CTR(bytes(16))).decryptor().update(body)


@pytest.mark.parametrize("source", [io.BytesIO, Pipe])
@pytest.mark.parametrize("size", [0, 1, MIB - 65, MIB + 4095, MIB + 4096, len(MESSAGE)])
def test_the_format_is_that_of_a_single_call(key, source, size):
    message = MESSAGE[:size]
    sealed = b"".join(key.public_key().encrypt_stream(source(message)))
    assert opened_by_pyca(key, sealed) == key.decrypt(sealed) == message
    assert b"".join(key.decrypt_stream(source(sealed))) == message


def test_a_ciphertext_may_start_inside_its_file(key):
    file = io.BytesIO(b"header" + key.public_key().encrypt(MESSAGE))
    file.read(6)
    assert b"".join(key.decrypt_stream(file)) == MESSAGE


@pytest.mark.parametrize("source", [io.BytesIO, Pipe])
@pytest.mark.parametrize("at", [100, 2 * MIB, -1])
def test_nothing_is_given_before_the_tag_is_checked(key, source, at):
    sealed = bytearray(key.public_key().encrypt(MESSAGE))
    sealed[at] ^= 1
    with pytest.raises(ecc.InvalidCiphertext, match="tag does not match"):
        key.decrypt_stream(source(sealed))


def test_a_file_that_changes_after_its_check_gives_nothing_false(key):
    file = io.BytesIO(key.public_key().encrypt(MESSAGE))
    pieces, given = key.decrypt_stream(file), []
    file.getbuffer()[MIB + 1000] ^= 1
    with pytest.raises(ecc.InvalidCiphertext, match="changed"):
        given.extend(pieces)
    assert given == [MESSAGE[:MIB]]


def test_memory_does_not_grow_with_the_file(key, tmp_path):
    with open(tmp_path / "plain", "w+b") as plain, open(tmp_path / "sealed", "w+b") as sealed:
        plain.truncate(40 * MIB)
        tracemalloc.start()
        try:
            sealed.writelines(key.public_key().encrypt_stream(plain))
            sealed.seek(0)
            assert sum(piece.count(0) for piece in key.decrypt_stream(sealed)) == 40 * MIB
            assert tracemalloc.get_traced_memory()[1] < 12 * MIB
        finally:
            tracemalloc.stop()


@pytest.mark.full
def test_2_gib_in_under_200_mb(key, tmp_path):
    (tmp_path / "key").write_bytes(key.to_pem())
    (tmp_path / "plain").touch()
    os.truncate(tmp_path / "plain", 2 << 30)
    # A child's peak counts its parent's, so a small process stands in between.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    try:
        for line in ("encrypt --out sealed plain", "decrypt --out opened sealed"):
            command = [*PROGRAM, *line.split(), "--key", "key", "--backend", "software"]
            peak = subprocess.check_output(
                [sys.executable, "-c", measure, *command], cwd=tmp_path, env=ENVIRONMENT
            )
            print(line, int(peak), "kB")
            assert int(peak) < 200_000
        subprocess.run(["cmp", "plain", "opened"], cwd=tmp_path, check=True)
    finally:
        for path in tmp_path.iterdir():
            path.unlink()


def test_sm2_refuses_a_large_file_before_reading_it(software, tmp_path):
    key = software.generate_key("SM2")
    with open(tmp_path / "large", "w+b") as file:
        file.truncate(sm2.MOST_MESSAGE_BYTES + 1)
        with pytest.raises(ecc.InvalidArgument, match="at most 64 MiB"):
            key.public_key().encrypt_stream(file, format="der")
        file.truncate(sm2.MOST_CIPHERTEXT_BYTES + 1)
        with pytest.raises(ecc.InvalidArgument, match="at most 1,024 MiB"):
            key.decrypt_stream(file, format="der")
        assert file.tell() == 0


def test_sm2_at_and_beyond_its_limit(software, monkeypatch):
    monkeypatch.setattr(sm2, "MOST_MESSAGE_BYTES", 100)
    key = software.generate_key("SM2")
    public = key.public_key()
    sealed = b"".join(public.encrypt_stream(Pipe(bytes(100)), format="der"))
    assert b"".join(key.decrypt_stream(Pipe(sealed), format="der")) == bytes(100)
    for encrypt, message in (
        (public.encrypt, bytes(101)),
        (public.encrypt_stream, Pipe(bytes(101))),
    ):
        with pytest.raises(ecc.InvalidArgument, match="at most"):
            encrypt(message, format="der")

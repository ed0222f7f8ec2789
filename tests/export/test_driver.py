"""The C driver as a library, with Python's model of the core behind its bus."""

import ctypes as c
import hashlib
import os
import re
import subprocess
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils

from hw.spec import registers
from hw.spec.cores import CORES
from hw.spec.registers import Register, Status
from pynq_driver.cli import main
from pynq_driver.engine.backends.model import ModelBus

READ = c.CFUNCTYPE(c.c_uint32, c.c_void_p, c.c_uint32)
WRITE = c.CFUNCTYPE(None, c.c_void_p, c.c_uint32, c.c_uint32)
RANDOM = c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_void_p, c.c_size_t)
D = 0xC0FFEE
KEY, DIGEST = D.to_bytes(32, "big"), hashlib.sha256(b"a").digest()


class Bus(c.Structure):
    _fields_ = [("read", READ), ("write", WRITE), ("random", RANDOM), ("context", c.c_void_p)]


class Device(c.Structure):
    _fields_ = [("bus", Bus), ("loaded", c.c_void_p), ("faults", c.c_uint32), ("is_open", c.c_int)]


class Driver:
    """`spoil(offset, word)` may change any word that crosses the bus."""

    def __init__(self, library, core="fast"):
        self.library, self.model, self.device = library, ModelBus(CORES[core]), Device()
        self.spoil, self.random, self.writes = lambda offset, word: word, os.urandom, []
        self._bus = Bus(READ(self._read), WRITE(self._write), RANDOM(self._random))
        self.opened = self.call("open", c.byref(self._bus))

    def _read(self, _, offset):
        self.model.pause(1_000_000)
        return self.spoil(offset, self.model.read_word(offset))

    def _write(self, _, offset, word):
        self.writes.append(offset)
        self.model.write_word(offset, self.spoil(offset, word))

    def _random(self, _, target, count):
        if self.random:
            c.memmove(target, self.random(count), count)
        return not self.random

    def call(self, name, *arguments):
        """A text names one of the library's constants."""
        given = [
            c.byref(c.c_char.in_dll(self.library.c, f"ecc_{each}")) if type(each) is str else each
            for each in arguments
        ]
        function = getattr(self.library.c, f"ecc_{name}")
        return self.library.results[function(c.byref(self.device), *given)]

    def output(self, size, *arguments):
        buffer = c.create_string_buffer(size)
        return self.call(*arguments, buffer), buffer.raw

    def sign(self, digest=DIGEST, key=KEY, curve="p256"):
        return self.output(2 * len(key), "sign", curve, key, digest, c.c_size_t(len(digest)))

    def verify(self, point, signature, digest=DIGEST, curve="p256"):
        return self.call("verify", curve, point, digest, c.c_size_t(len(digest)), signature)


@pytest.fixture(scope="module")
def library(exported):
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-O1", "-shared", "-fPIC"]
    subprocess.check_call(
        ["cc", *flags, "-o", "../ecc.so", "ecc.c", "ecc_programs.c"], cwd=exported
    )
    results = re.findall(r"^    ECC_(\w+)", (exported / "ecc.h").read_text(), re.MULTILINE)
    return SimpleNamespace(c=c.CDLL(str(exported.parent / "ecc.so")), results=results)


@pytest.fixture
def driver(library):
    driver = Driver(library)
    assert driver.opened == "OK"
    return driver


def point_of(key):
    numbers, size = key.public_key().public_numbers(), -(-key.curve.key_size // 8)
    return numbers.x.to_bytes(size, "big") + numbers.y.to_bytes(size, "big")


def check_signature(key, signature, digest, hash):
    half = len(signature) // 2
    r, s = (int.from_bytes(each, "big") for each in (signature[:half], signature[half:]))
    key.public_key().verify(
        utils.encode_dss_signature(r, s), digest, ec.ECDSA(utils.Prehashed(hash))
    )


OPENSSL_KEY = ec.derive_private_key(D, ec.SECP256R1())
POINT = point_of(OPENSSL_KEY)


@pytest.mark.parametrize(("name", "curve"), [("p256", ec.SECP256R1()), ("p521", ec.SECP521R1())])
def test_it_agrees_with_openssl(driver, name, curve):
    key, peer = (ec.derive_private_key(each, curve) for each in (D, 12345))
    size, digest = -(-curve.key_size // 8), hashlib.sha512(b"a").digest()
    secret = D.to_bytes(size, "big")
    assert driver.output(2 * size, "public_key", name, secret) == ("OK", point_of(key))
    result, signature = driver.sign(digest, secret, name)
    assert result == "OK"
    check_signature(key, signature, digest, hashes.SHA512())
    assert driver.verify(point_of(key), signature, digest, name) == "OK"
    shared = key.exchange(ec.ECDH(), peer.public_key())
    assert driver.output(size, "exchange", name, secret, point_of(peer)) == ("OK", shared)
    assert not driver.model.read(registers.RESULTS.offset, 20).any()


def test_a_digest_is_cut_to_an_order_that_is_not_whole_bytes(driver, software):
    digest, key = bytes(range(100, 170)), software.private_key("P-521", D)
    signature = driver.sign(digest, D.to_bytes(66, "big"), "p521")[1]
    assert key.public_key().verify_digest(signature, digest, format="raw") is None


def test_sha256_at_every_length_of_padding(library):
    for length in range(200):
        message, digest = bytes(range(length)), c.create_string_buffer(32)
        library.c.ecc_sha256(message, c.c_size_t(length), digest)
        assert digest.raw == hashlib.sha256(message).digest()


def test_a_nonce_recurs_only_with_the_same_randomness_key_and_digest(driver):
    fresh = {driver.sign()[1][:32] for _ in range(2)}
    driver.random = bytes
    others = [driver.sign(), driver.sign(bytes(32)), driver.sign(key=(D + 1).to_bytes(32, "big"))]
    assert len(fresh | {signature[:32] for _, signature in others}) == 5
    assert driver.sign() == others[0] and others[0][0] == "OK"


def test_refusals(driver):
    signature, nothing = driver.sign()[1], bytes(64)
    assert driver.verify(POINT, signature, bytes(32)) == "BAD_SIGNATURE"
    assert driver.verify(POINT, nothing) == "BAD_SIGNATURE"
    assert driver.verify(POINT[:-1] + b"\0", signature) == "BAD_KEY"
    assert driver.output(32, "exchange", "p256", KEY, nothing) == ("BAD_KEY", bytes(32))
    assert driver.sign(key=bytes(32)) == driver.sign(key=b"\xff" * 32) == ("BAD_KEY", nothing)
    assert driver.sign(b"") == ("BAD_ARGUMENT", nothing)
    driver.random = None
    assert driver.sign() == ("NO_RANDOMNESS", nothing)


def test_another_core_is_given_no_key(library):
    driver = Driver(library, "small")
    assert (driver.opened, driver.sign()[0], driver.writes) == ("WRONG_CORE", "BAD_ARGUMENT", [])


def test_what_is_loaded_stays(driver):
    signature = driver.sign()[1]
    first = len(driver.writes)
    driver.sign()
    assert len(driver.writes) - first < 50
    assert driver.verify(POINT, signature) == "OK"
    assert len(driver.writes) - first < first // 3


@pytest.mark.parametrize(
    "offset",
    [
        *(Register.PROGRAM, Register.SHAPE, Register.CRC, Register.JOBS_CRC),
        *(Register.PROGRAM_CYCLES, registers.MODULI.offset, registers.JOBS.offset + 32),
        *(registers.RESULTS.offset, registers.RESULTS.offset + 4),
    ],
    ids=hex,
)
def test_a_damaged_word_is_a_fault_and_the_next_call_works(driver, offset):
    peer, shared = point_of(ec.derive_private_key(1, ec.SECP256R1())), POINT[:32]
    driver.spoil = lambda at, word: word ^ 2 * (at == offset)
    assert driver.output(32, "exchange", "p256", KEY, peer) == ("FAULT", bytes(32))
    driver.spoil = lambda at, word: word
    assert driver.output(32, "exchange", "p256", KEY, peer) == ("OK", shared)


@pytest.mark.parametrize("result", ["TIMED_OUT", "STUCK"])
def test_a_core_that_stays_busy_ends_the_call(driver, result):
    read, resets = driver.model.read_word, []

    def note_reset(offset, word):
        if (offset, word) == (Register.COMMAND, registers.Command.RESET):
            resets.append(word)
        return word

    def busy(offset):
        stays = result == "STUCK" or not resets
        return Status.BUSY if offset == Register.STATUS and stays else read(offset)

    driver.spoil, driver.model.read_word = note_reset, busy
    assert driver.sign() == (result, bytes(64)) and resets


def test_a_users_program(driver):
    def run(x):
        return driver.output(4, "run", "program_mycube", x.to_bytes(4, "little"))

    assert run(5) == ("OK", (125 % 23).to_bytes(4, "little"))
    assert (run(23), driver.device.faults) == (("REFUSED", bytes(4)), 5)


def test_the_command_loses_no_file_and_names_what_it_cannot_export(tmp_path, capsys):
    (tmp_path / "ecc.c").write_text("mine")
    for options, cause in [
        ([], "ecc.c exists; --force"),
        (["--curve", "K-163"], "prime order"),
        (["--core", "small", "--curve", "P-384"], "cannot run P-384"),
        (["--core", "ananyi"], "no C driver"),
    ]:
        assert main(["export", *options, "--out", str(tmp_path)]) == 2
        assert cause in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert main(["export", "--force", "--out", str(tmp_path)]) == 0
    assert main(["export", "--out", str(tmp_path)]) == 0

"""The example of a user's scheme, against the BIP's own vectors."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import pynq_driver as ecc
from tests.references.bip340 import INVALID, VALID

SOURCE = Path(__file__).parents[2] / "docs" / "examples" / "bip340.py"


@pytest.fixture(scope="module")
def bip340():
    return SimpleNamespace(**runpy.run_path(str(SOURCE)))


@pytest.mark.parametrize("step", [4, pytest.param(1, marks=pytest.mark.full)])
def test_the_vectors_on_the_verilog(bip340, rtl, step):
    for vector in VALID[::step]:
        public, message, signature, secret, aux = map(bytes.fromhex, vector)
        if secret:
            assert bip340.public_key(rtl, secret) == public
            assert bip340.sign(rtl, secret, message, aux) == signature
        else:
            assert bip340.verify(rtl, public, message, signature) is True
    for vector in INVALID[::step]:
        assert bip340.verify(rtl, *map(bytes.fromhex, vector[:3])) is False


def test_it_is_short_and_takes_constant_time(bip340):
    assert len(SOURCE.read_text().splitlines()) <= 120
    for program in (bip340.key_point, bip340.nonce_point, bip340.answer):
        assert ecc.check_constant_time(program)


def test_its_kg_is_within_a_tenth_of_the_built_in_ones_cycles(bip340, model):
    model.private_key("secp256k1", 5).public_key()
    built_in = model.last_run.cycles
    bip340.public_key(model, (5).to_bytes(32, "big"))
    assert model.last_run.cycles <= 1.1 * built_in

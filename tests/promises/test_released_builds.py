"""Today's driver on the first release's hardware, and that release's programs on today's."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256

import pynq_driver as ecc
from hw.spec.cores import FAST
from hw.spec.cores.released import FIRST_FAST
from pynq_driver.engine.backends import rtl

RELEASE = "5546984"
REPOSITORY = Path(__file__).parents[2]
P256, CURVE25519 = ecc.get_curve("P-256").p, 2**255 - 19
GENERATE = """
from hw.spec.cores import FAST
from overlay.verilog import verilog
print(verilog(FAST), end="")
"""
CUBE = ".modulus {}\n.input x\n.output y\nMUL y, x, x\nMUL y, y, x\n"
# The first MOVE comes in the last cycle before the product lands, and the second just after.
HAND_TIMED = f"""
.raw
.modulus {P256}
.input r0
.output r1, r2
MUL r0, r0, r0 | DELAY 11
MOVE r1, r0
MOVE r2, r0 | DELAY 3
STOP
"""


def check_programs(device):
    """As files of the first release, and as sources."""
    for p in (P256, CURVE25519, 2**127 - 1):
        stored = ecc.assemble(CUBE.format(p), FIRST_FAST).to_bytes()
        loaded = ecc.load_program(stored)
        for program in (loaded, ecc.assemble(CUBE.format(p)), ecc.assemble(loaded.disassemble())):
            assert program(device, p - 2) == p - 8
    stored = ecc.assemble(HAND_TIMED, FIRST_FAST).to_bytes()
    for program in (ecc.load_program(stored), ecc.assemble(HAND_TIMED)):
        assert [value % P256 for value in program(device, 7)] == [7, 49]


@pytest.mark.parametrize("backend", ["model", "rtl"])
def test_released_programs_run_on_todays_core(request, backend):
    check_programs(request.getfixturevalue(backend))


@pytest.mark.parametrize("core", [FIRST_FAST, FAST], ids=["released", "native"])
def test_a_program_keeps_its_number_domain_when_saved_again(model, core):
    loaded = ecc.load_program(ecc.assemble(CUBE.format(CURVE25519), core).to_bytes())
    assert (".native" in loaded.disassemble()) == (core is FAST)
    assert ecc.load_program(loaded.to_bytes())(model, 3) == 27


def test_todays_programs_run_on_the_model_of_the_released_core():
    with ecc.connect("model", FIRST_FAST) as device:
        check_programs(device)


@pytest.mark.full
def test_the_driver_serves_the_releases_own_verilog(tmp_path, monkeypatch):
    archive = ["git", "-C", REPOSITORY, "archive", RELEASE, "hw", "overlay"]
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(archive))) as release:
        release.extractall(tmp_path)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    source = subprocess.check_output(
        [sys.executable, "-c", GENERATE], cwd=tmp_path, env=environment
    )
    monkeypatch.setattr(
        rtl.RtlBus.__init__,
        "__kwdefaults__",
        {**rtl.RtlBus.__init__.__kwdefaults__, "source": source.decode()},
    )

    with ecc.connect("rtl") as device:
        assert device.core == FIRST_FAST != FAST
        assert device.clock_mhz == 1000 / 7
        key = device.generate_key("P-256")
        public = ec.EllipticCurvePublicNumbers(*key.public_key().point, ec.SECP256R1()).public_key()
        messages = [bytes([number]) for number in range(8)]
        for message, signature in zip(messages, key.sign_many(messages), strict=True):
            public.verify(signature, message, ec.ECDSA(SHA256()))
        peer = ec.generate_private_key(ec.SECP256R1())
        point = peer.public_key().public_numbers()
        assert key.exchange((point.x, point.y)) == peer.exchange(ec.ECDH(), public)
        check_programs(device)
        stored = ecc.load_program(Path(__file__).with_name("program-v1.json").read_bytes())
        assert stored(device, 3, 13) == pow(5**256 * 3**13, -1, 23)

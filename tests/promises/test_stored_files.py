"""What users keep must open in every later release. These values may be added to, never changed."""

from pathlib import Path

import pynq_driver as ecc
from hw.spec import isa
from hw.spec.cores import known_build

BUILDS = {
    "fast": 0xC9CBB3AB,
    "nist": 0x6010B6D7,
    "sm2": 0xF2BEE07E,
    "divider": 0x1EAC79A2,
    "lowpower": 0x0BD4EF4D,
    "binary": 0x783D6A2D,
    "ananyi": 0x363443EF,
}
LATER_BUILDS = {"fast": 0xDDE7BB71, "small": 0x57CC3658}


def test_built_overlays_keep_their_identity():
    """The driver refuses an overlay or a program file with another hash."""
    assert isa.ISA_VERSION == 1
    for name, build_hash in (*BUILDS.items(), *LATER_BUILDS.items()):
        assert known_build(name, build_hash) is not None
        assert known_build(name, build_hash ^ 1) is None


def test_a_version_1_program_file_runs(model):
    program = ecc.load_program((Path(__file__).parent / "program-v1.json").read_bytes())
    assert program(model, 3, 13) == pow(5**256 * 3**13, -1, 23)

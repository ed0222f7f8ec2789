"""A core's build hash and its clock belong to its description."""

import copy
from dataclasses import replace

import pytest

from hw.spec.clock import UNMEASURED_MHZ
from hw.spec.cores import CORES, FAST
from hw.spec.cores.binary import binary
from hw.spec.cores.divider import divider
from hw.spec.cores.lowpower import lowpower
from hw.spec.cores.variants import variant


@pytest.mark.parametrize(
    "make",
    [
        lambda: divider(256, carry_select=False),
        lambda: lowpower(168),
        lambda: binary(sets=1),
        lambda: replace(FAST, contexts=2),
        lambda: replace(FAST, dsp_free=False),
        lambda: variant("nist", "registers", 32),
        lambda: variant("divider", "multiplier.carry_select", False),
    ],
)
def test_a_variant_does_not_inherit_a_clock(make):
    assert make().clock_mhz == UNMEASURED_MHZ < min(core.clock_mhz for core in CORES.values())


def test_the_same_hardware_keeps_its_clock_and_a_variant_can_be_given_one():
    assert replace(copy.deepcopy(FAST), name="mine").clock_mhz == FAST.clock_mhz
    assert divider(256).clock_mhz == CORES["divider"].clock_mhz
    assert replace(FAST, contexts=2, clock_mhz=125).clock_mhz == 125

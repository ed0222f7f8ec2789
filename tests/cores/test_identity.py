"""A core's build hash and its clock belong to its description."""

import copy
from dataclasses import dataclass, field, replace

import pytest

from hw.spec import identity
from hw.spec.clock import UNMEASURED_MHZ
from hw.spec.cores import CORES, FAST, highest_clock_mhz, known_build
from hw.spec.cores.binary import binary
from hw.spec.cores.divider import divider
from hw.spec.cores.lowpower import lowpower
from hw.spec.cores.released import FIRST_FAST
from hw.spec.cores.variants import variant
from hw.spec.units.adder import LazyAdder
from tests.inside import RELEASED


@dataclass(frozen=True)
class Grown(LazyAdder):
    stages: int = field(default=2, metadata=identity.LATER)

    def __repr__(self):
        return "an adder"


def test_a_later_field_counts_only_away_from_its_default():
    assert identity.unit_record(Grown(1)) == "Grown(lane=1)"
    assert identity.unit_record(Grown(1, 3)) == "Grown(lane=1, stages=3)"
    assert replace(FIRST_FAST, peers=True).build_hash != FIRST_FAST.build_hash


def test_every_build_is_known_and_its_clock_accepted():
    for core in (*CORES.values(), *RELEASED):
        assert known_build(core.name, core.build_hash) == core
        assert highest_clock_mhz(CORES[core.name]) >= core.clock_mhz
    assert known_build("nist", FIRST_FAST.build_hash) is None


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

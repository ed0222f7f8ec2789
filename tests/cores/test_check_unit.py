"""`check_unit` passes sound units, and names what is wrong with the others."""

from dataclasses import dataclass, replace

import pytest
from amaranth import C, Module, Mux, Signal

from hw.check import UnitMismatch, check_unit
from hw.logic.pipeline import Ram, register
from hw.spec.isa import Op
from hw.spec.units.adder import LazyAdder
from hw.spec.units.inverter import DivstepInverter
from hw.units.base import UnitComponent
from tests.cores.units import Searching, Slow, small_core


def check(unit, modulus=251, **options):
    return check_unit(unit, modulus, core=small_core(unit), **options)


@pytest.mark.parametrize("unit", [Slow(0), Slow(1, 5), Searching(0), LazyAdder(1)], ids=repr)
def test_a_sound_unit_passes(unit):
    assert check(unit) >= 10


def test_a_small_modulus_is_tried_exhaustively():
    assert check(Searching(0), 7, operands="all") == 49
    with pytest.raises(ValueError, match="too many operands"):
        check(Slow(0), 4093, operands="all")


def misdeclared(base, *arguments, constant_time=None, **changes):
    @dataclass(frozen=True)
    class Misdeclared(base):
        def behaviour(self, core, op, setup):
            true = super().behaviour(core, op, setup)
            return true if op is Op.TAKE else replace(true, **changes)

    if constant_time:
        Misdeclared.constant_time = True
    return Misdeclared(0, *arguments)


@pytest.mark.parametrize(
    ("unit", "cause"),
    [
        (misdeclared(Slow, 3, latency=4), "no result comes"),
        (misdeclared(Slow, 3, latency=6), "when no result is due"),
        (misdeclared(Slow, 3, occupies=(0,)), "no result comes"),
        (misdeclared(Slow, bound=100), "outside the declared bound"),
        (misdeclared(Slow, takes_plain=True), "integer arithmetic"),
        (misdeclared(Slow, compute=lambda a, b: 0), "integer arithmetic"),
        (misdeclared(Searching, duration=lambda a, b: 9), "busy is"),
        (misdeclared(Searching, longest=9), "declared longest time of 9"),
        (misdeclared(Searching, constant_time=True), "declared constant time"),
    ],
)
def test_a_wrong_declaration_is_named(unit, cause, tmp_path):
    with pytest.raises(UnitMismatch, match=cause):
        check(unit, waveform=tmp_path / "unit.vcd")


def test_a_wrong_value_comes_back_with_its_operands_and_a_waveform(tmp_path):
    unreduced = misdeclared(Slow, 2, compute=lambda a, b: a + b, bound=502)
    operands = {Op.ADD: [(7, 9), (200, 100), (9, 7)]}
    with pytest.raises(UnitMismatch, match="the hardware gives") as caught:
        check(unreduced, operands=operands, waveform=tmp_path / "unit.vcd")
    assert (caught.value.op, caught.value.operands) == (Op.ADD, (200, 100))
    assert f"b{200:b} " in caught.value.waveform.read_text()


def test_the_constant_time_inverter_keeps_its_declaration():
    assert check(DivstepInverter(1), samples=1) == 3


@dataclass(frozen=True)
class Flawed(Slow):
    """A multiplier of one stage, with one flaw that no single modulus and no result shows."""

    flaw: str = ""
    ops = frozenset({Op.MUL})

    def build(self, core):
        return _Flawed(core, self.flaw)


class _Flawed(UnitComponent):
    def __init__(self, core, flaw):
        super().__init__(core)
        self._flaw = flaw

    def elaborate(self, platform):
        m, request, setup, flaw = Module(), self.request, self.setup, self._flaw
        asked, kept = request.op == Op.MUL, Signal(16, name="kept")
        p = self.stored_setup(m, "p", 16, C(2, 2) if flaw == "one slot" else request.slot, 0)
        if flaw == "wired modulus":
            p = 251
        elif flaw in ("first modulus", "last modulus"):
            with m.If(setup.valid & ((kept == 0) | (flaw == "last modulus"))):
                m.d.sync += kept.eq(setup.data)
            p = kept
        elif flaw == "stale modulus":
            slot = Signal.like(request.slot)
            with m.If(asked & ((slot != request.slot) | (kept == 0))):
                m.d.sync += [kept.eq(p), slot.eq(request.slot)]
            p = Mux((slot == request.slot) & (kept != 0), kept, p)
        elif flaw == "memory":
            Ram(m, "log", 16, 2).write(1, request.a, asked)
        elif flaw:
            with m.If(asked):
                m.d.sync += kept.eq((request.a != 0) if flaw == "one bit" else request.a)
            was_asked = register(m, asked, "was_asked")
            clears = {"cleared only at work": was_asked, "cleared": 1}.get(flaw, 0)
            with m.If(self.wipe & clears):
                m.d.sync += kept.eq(0)
        m.d.sync += self.response.value.eq(Mux(asked, request.a * request.b % p, 0))
        self.respond_after(m, 1, asked)
        return m


@pytest.mark.parametrize(
    "flaw", ["wired modulus", "first modulus", "last modulus", "stale modulus", "one slot"]
)
def test_a_unit_must_follow_a_change_of_modulus(flaw, tmp_path):
    with pytest.raises(UnitMismatch, match="after a change of modulus, the hardware gives"):
        check(Flawed(0, 1, flaw), waveform=tmp_path / "unit.vcd")


@pytest.mark.parametrize("flaw", ["operand", "one bit", "cleared only at work", "memory"])
def test_a_wipe_must_leave_nothing_of_the_operands(flaw, tmp_path):
    with pytest.raises(UnitMismatch, match="after a wipe, its operands still show in"):
        check(Flawed(0, 1, flaw), waveform=tmp_path / "unit.vcd")


@pytest.mark.parametrize("flaw", ["", "cleared"])
def test_the_same_unit_passes_without_a_flaw(flaw):
    assert check(Flawed(0, 1, flaw)) == 10

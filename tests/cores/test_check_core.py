"""`check_core` passes a sound core, and names the first thing that is wrong with another."""

from dataclasses import dataclass, replace

import pytest
from amaranth import Module, Mux, Signal

from hw.spec.isa import Op
from hw.units.base import UnitComponent
from pynq_driver import cores
from tests.cores.test_check_unit import Flawed
from tests.cores.units import Searching, Slow, small_core


@dataclass(frozen=True)
class Adding(Slow):
    role = "adder"
    ops = frozenset({Op.ADD, Op.SUB})

    def build(self, core):
        return Quirky(1, 1).hardware(core, self.ops)


@dataclass(frozen=True)
class Quirky(Slow):
    """Right but for one `quirk`, which shows only at one width or in a whole core."""

    quirk: str = ""

    def setup(self, core, modulus):
        if self.quirk == "refuses" and modulus.value.bit_length() > 6:
            raise ValueError("too wide")
        return super().setup(core, modulus)

    def behaviour(self, core, op, setup):
        true = super().behaviour(core, op, setup)
        if self.quirk == "declares" and setup[0].bit_length() == 7 and op is Op.MUL:
            return replace(true, compute=lambda a, b: (a * b ^ 1) % setup[0])
        return true

    def build(self, core):
        return self.hardware(core, self.ops)

    def hardware(self, core, ops):
        return _Quirky(core, ops, self.quirk)


class _Quirky(UnitComponent):
    def __init__(self, core, ops, quirk):
        super().__init__(core)
        self._ops, self._quirk = ops, quirk

    def elaborate(self, platform):
        m, request, a, b = Module(), self.request, self.request.a, self.request.b
        p, value = self.stored_setup(m, "p", 16, request.slot, 0), Signal(16)
        total = Mux(request.op == Op.MUL, a * b, a + Mux(request.op == Op.ADD, b, p - b))
        wrong = {"width": p[4:] == 1, "context": request.context == 1}.get(self._quirk, 0)
        asked = request.op.matches(*self._ops)
        m.d.comb += value.eq((total + wrong) % p)
        m.d.sync += self.response.value.eq(Mux(asked, value, 0))
        self.respond_after(m, 1, asked)
        return m


def core_of(*units, **sizes):
    return small_core(*units, modulus_bits=8, registers=64, **sizes)


@pytest.mark.full
def test_a_sound_core_passes_at_every_width():
    report = cores.check_core(core_of(Quirky(0)))
    assert (report.backend, report.widths) == ("amaranth", (2, 3, 4, 5, 6, 7, 8))
    assert "moduli of 2 to 8 bits" in repr(report)
    assert list(report.in_software["toy"]) == ["sign", "verify", "exchange"]


@pytest.mark.parametrize(
    ("units", "error", "cause"),
    [
        ([Quirky(0, 1, "refuses")], "CoreMismatch", "refuse every modulus above 6 bits"),
        ([Quirky(0, 1, "declares")], "CoreMismatch", "7-bit modulus .* model gives"),
        ([Quirky(0, 1, "width")], "UnitMismatch", "modulo 17: the hardware gives"),
        ([Flawed(0, 1, "stale modulus"), Adding(1)], "UnitMismatch", "change of modulus"),
        ([Flawed(0, 1, "operand"), Adding(1)], "UnitMismatch", "after a wipe"),
        ([Searching(0), Adding(1)], "CoreMismatch", "MUL"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_first_fault_is_named(units, error, cause):
    with pytest.raises(getattr(cores, error), match=cause):
        cores.check_core(core_of(*units), curves=[])


@pytest.mark.full
def test_a_fault_that_only_the_whole_core_shows():
    core = replace(core_of(Quirky(0, 1, "context")), contexts=2)
    with pytest.raises(cores.CoreMismatch, match=r"amaranth gives .* in context 1"):
        cores.check_core(core, curves=[])


@pytest.mark.full
def test_what_falls_to_the_host_is_reported(rtl):
    report = cores.check_core("sm2")
    assert "arithmetic modulo the order" in report.in_software["SM2"]["sign"]
    assert "SM2: the host does a part" in repr(report)


@pytest.mark.full
def test_the_toy_core_and_the_manuals_example_pass(rtl, pytestconfig):
    assert cores.check_core(cores.toy_core()).widths == tuple(range(2, 29))
    mine = f"{pytestconfig.rootpath / 'docs' / 'examples' / 'own_core.py'}:mine"
    assert cores.check_core(mine, curves=["P-192"]).widths[-1] == 256

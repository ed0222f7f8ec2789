"""A unit around a student's expression for a - b modulo p. This module needs Amaranth."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from amaranth import Module, Mux, Signal, Value

from hw.check import UnitMismatch, check_unit
from hw.logic.pipeline import register_or_zero
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.unit import READ_CYCLES, Behaviour, Modulus, Setup, Unit
from hw.units.base import UnitComponent
from pynq_driver.cores import toy_core
from pynq_driver.teach.exercises import Wrong


@dataclass(frozen=True)
class _Subtractor(Unit):
    difference: Callable[..., Any]
    role = "subtractor"
    ops = frozenset({Op.SUB})

    def setup(self, core: Core, modulus: Modulus) -> Setup:
        return (modulus.value,)

    def behaviour(self, core: Core, op: Op, setup: Setup) -> Behaviour:
        p = setup[0]
        return Behaviour(READ_CYCLES + 1, lambda a, b: (a - b) % p, limit=p, bound=p)

    def build(self, core: Core) -> Any:
        return _Hardware(core, self.difference)


class _Hardware(UnitComponent):
    def __init__(self, core: Core, difference: Callable[..., Any]) -> None:
        super().__init__(core)
        self._difference = difference

    def elaborate(self, platform: object) -> Module:
        m, request = Module(), self.request
        p = self.stored_setup(m, "modulus", self.core.width, request.slot, 0)
        value = Value.cast(self._difference(request.a, request.b, p, Mux))
        m.d.comb += self.response.value.eq(
            register_or_zero(m, value, request.op == Op.SUB, "result")
        )
        self.respond_after(m, 1, request.op == Op.SUB)
        return m


def check_as_hardware(difference: Callable[..., Any], p: int) -> int:
    """Returns the number of cases, which is all that there are."""
    try:
        Value.cast(difference(Signal(8), Signal(8), Signal(8), Mux))
    except TypeError as error:
        raise Wrong(
            f"It works on integers, but is no hardware: {str(error).rstrip('.')}."
        ) from None
    unit = _Subtractor(1, difference)
    with tempfile.TemporaryDirectory() as directory:
        waveform = Path(directory, "unit.vcd")
        try:
            return check_unit(unit, p, core=toy_core(unit), operands="all", waveform=waveform)
        except UnitMismatch as mismatch:
            raise Wrong(
                f"As hardware, it fails for a, b = {mismatch.operands} and p = {mismatch.modulus}: "
                f"{mismatch.problem}."
            ) from None

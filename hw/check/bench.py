"""One unit in Amaranth's simulator, driven as the processor drives it."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from amaranth import Cat, ClockDomain, Module
from amaranth.sim import Simulator

from hw.check.plan import Case, Plan
from hw.check.reference import reference_problem
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.unit import SETUP_ENTRY_WORDS, Modulus, Unit

_SLOT = 2
"""Idle cycles show slot 0, so a unit that does not keep its own is caught."""


class UnitMismatch(AssertionError):
    """A unit broke its declaration on `op` with `operands`. `waveform` is the run's VCD file."""

    def __init__(self, unit: Unit, case: Case, problem: str, waveform: Path) -> None:
        super().__init__(f"the {unit.role} fails {case}: {problem}. The waveform is in {waveform}")
        self.op, self.operands, self.waveform = case.op, case.operands, waveform


class UnitBench:
    """Compiles a unit once, for any number of checks. The unit must be one of the core's."""

    def __init__(self, unit: Unit, core: Core, *, waveform: str | Path | None = None) -> None:
        if unit not in core.units:
            raise ValueError(f"the {core.name} core does not have this {unit.role}")
        self._unit, self._core, self._waveform = unit, core, waveform
        top = Module()
        top.domains.sync = ClockDomain()
        top.submodules.unit = self._hardware = unit.build(core)
        self._simulator = Simulator(top)
        self._simulator.add_clock(1e-8)
        self._has_run = False
        self._failure: tuple[Case, str] | None = None

    def plan(self, modulus: int | Modulus) -> Plan:
        if not isinstance(modulus, Modulus):
            modulus = Modulus(modulus, min(-(-modulus.bit_length() // 16) * 16, self._core.width))
        self._core.setups(modulus)
        return Plan(self._unit, self._core, modulus)

    def check(self, modulus: int | Modulus, op: Op, operands: Iterable[Sequence[int]]) -> None:
        """Issue `op` on each tuple of operands, back to back. Raises `UnitMismatch`."""
        self.run(self.plan(modulus), [Case(op, tuple(each)) for each in operands])

    def run(self, plan: Plan, cases: Iterable[Case]) -> None:
        self._plan, failure = plan, None
        for case in cases:
            if problem := reference_problem(plan, case, plan.add(case)):
                failure = case, problem
                break
        if failure := failure or self._simulate():
            path = Path(self._waveform or Path(tempfile.mkdtemp(prefix="pynq-ecc-"), "unit.vcd"))
            self._rewind()
            # As traces, even the ports that the unit ignores are recorded.
            with self._simulator.write_vcd(str(path), traces=self._hardware):
                self._simulator.run()
            raise UnitMismatch(self._unit, *failure, path)

    def _simulate(self) -> tuple[Case, str] | None:
        self._rewind()
        self._simulator.run()
        return self._failure

    def _rewind(self) -> None:
        if self._has_run:
            self._simulator.reset()
        else:
            self._simulator.add_testbench(self._testbench)
        self._has_run = True

    async def _testbench(self, ctx: Any) -> None:
        self._failure = None
        await self._write_setup(ctx)
        plan, unit = self._plan, self._hardware
        response, case = unit.response, next(iter(plan.requests.values())).case
        eventful = {cycle + near for cycle in plan.requests for near in (-1, 0, 1)}
        eventful |= {plan.wiping.start, plan.wiping.stop}
        for cycle in range(plan.end):
            if cycle in eventful:
                self._drive(ctx, cycle)
            case = plan.requests[cycle].case if cycle in plan.requests else case
            _, _, *seen = await ctx.tick().sample(
                response.valid, response.target, response.value, unit.busy
            )
            # A unit with no stage answers the interrupted request before the wipe begins.
            wiped = cycle in plan.wiping or cycle + 1 in plan.wiping
            if not wiped and (problem := self._compare(cycle, *seen)):
                due = [when for when in plan.responses if when >= cycle]
                self._failure = plan.responses[min(due)][0].case if due else case, problem
                return

    async def _write_setup(self, ctx: Any) -> None:
        port = self._hardware.setup
        fields = Cat(port.valid, port.slot)
        ctx.set(fields, 1 | _SLOT << 1)
        for entry, value in enumerate(self._plan.setup):
            for word in range(SETUP_ENTRY_WORDS):
                # The memories start as zero, and each cycle here is slow.
                if data := value >> 32 * word & 0xFFFF_FFFF:
                    ctx.set(port.entry, entry)
                    ctx.set(port.word, word)
                    ctx.set(port.data, data)
                    await ctx.tick()
        ctx.set(fields, 0)

    def _drive(self, ctx: Any, cycle: int) -> None:
        plan, port = self._plan, self._hardware.request
        now, following = plan.requests.get(cycle), plan.requests.get(cycle + 1)
        # Between requests, the lane carries other units' operands.
        other = 0 if cycle in plan.wiping else (1 << self._core.width) // 3
        operands = (
            dict(zip(now.op.fields.lstrip("d"), now.case.operands, strict=False)) if now else {}
        )
        values = [
            (self._hardware.wipe, cycle in plan.wiping),
            (port.op, now.op if now else Op.NOP),
            (port.slot, _SLOT if now else 0),
            (port.target, now.target if now else 0),
            (port.next_op, following.op if following else Op.NOP),
            (port.next_slot, _SLOT if following else 0),
            *((getattr(port, name), operands.get(name, other)) for name in "abc"),
        ]
        # One assignment, so that the logic settles once.
        packed = 0
        for signal, value in reversed(values):
            packed = packed << len(signal) | int(value) % (1 << len(signal))
        ctx.set(Cat(signal for signal, _ in values), packed)

    def _compare(self, cycle: int, valid: int, target: int, value: int, busy: int) -> str | None:
        if busy != (cycle in self._plan.busy):
            return f"busy is {busy} in cycle {cycle}, against its declared duration"
        if cycle not in self._plan.responses:
            if valid:
                return f"it responds in cycle {cycle}, when no result is due"
            return f"its idle response is not zero in cycle {cycle}" if target or value else None
        request, result = self._plan.responses[cycle]
        if not valid:
            return f"no result comes in cycle {cycle}, at its declared latency"
        if target != request.target:
            return f"the result in cycle {cycle} is for register {target}, not {request.target}"
        if value != result:
            return f"the hardware gives {value:#x} in cycle {cycle}, and the reference {result:#x}"
        return None

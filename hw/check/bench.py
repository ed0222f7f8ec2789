"""One unit in Amaranth's simulator, driven as the processor drives it."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from amaranth import Cat, ClockDomain, Fragment, Module
from amaranth.sim import Simulator

from hw.check.moduli import as_modulus
from hw.check.plan import Case, Plan, Request, SetupWord, shown
from hw.check.reference import reference_problem
from hw.check.storage import storage
from hw.spec.core import Core
from hw.spec.errors import BriefError, DesignError
from hw.spec.isa import Op
from hw.spec.unit import Modulus, Unit


class UnitMismatch(BriefError, AssertionError):
    """A unit broke its declaration on `op` with `operands`, under `modulus`.

    `problem` says how, and `waveform` is the run's VCD file.
    """

    def __init__(self, unit: Unit, request: Request, problem: str, waveform: Path) -> None:
        case, self.modulus = request.case, request.modulus.value
        super().__init__(
            f"the {unit.role} fails {case} modulo {shown(self.modulus)}: {problem}. "
            f"The waveform is in {waveform}"
        )
        self.op, self.operands = case.op, case.operands
        self.problem, self.waveform = problem, waveform


class UnitBench:
    """Compiles a unit once, for any number of checks. The unit must be one of the core's."""

    def __init__(self, unit: Unit, core: Core, *, waveform: str | Path | None = None) -> None:
        if unit not in core.units:
            raise DesignError(f"the {core.name} core does not have this {unit.role}")
        self._unit, self._core, self._waveform = unit, core, waveform
        top = Module()
        top.domains.sync = ClockDomain()
        top.submodules.unit = self._hardware = unit.build(core)
        design = Fragment.get(top, platform=None)
        self._storage = list(storage(design))
        self._simulator = Simulator(design)
        self._simulator.add_clock(1e-8)
        self._has_run = False
        self._failure: tuple[Request, str] | None = None
        self._after_wipes: list[list[int]] = []

    def plan(self, modulus: int | Modulus) -> Plan:
        """An empty plan with the modulus loaded. Raises ValueError if the core lacks it."""
        modulus = as_modulus(modulus, self._core)
        try:
            self._core.setups(modulus)
        except ValueError as error:
            raise DesignError(str(error)) from error
        return Plan(self._unit, self._core, modulus)

    def check(self, modulus: int | Modulus, op: Op, operands: Iterable[Sequence[int]]) -> None:
        """Issue `op` on each tuple of operands, back to back. Raises `UnitMismatch`."""
        self.run(self.plan(modulus), [Case(op, tuple(each)) for each in operands])

    def run(self, plan: Plan, cases: Iterable[Case], *, occasion: str = "") -> None:
        """Add the cases to the plan, and simulate it. `occasion` leads a failure's problem."""
        self._plan, self._failure = plan, None
        for case in cases:
            if problem := reference_problem(plan, case, plan.add(case)):
                self._fail(plan.requests[max(plan.requests)], occasion + problem)
        self._rewind()
        self._simulator.run()
        if self._failure:
            request, problem = self._failure
            self._fail(request, occasion + problem)

    def compare_wipes(self, first: Plan, second: Plan) -> None:
        """Run two plans that differ only in operands. Each wipe must leave the same behind."""
        self.run(first, ())
        expected = self._after_wipes
        self.run(second, ())
        for wipe, *states in zip(second.wipes, expected, self._after_wipes, strict=True):
            pairs = zip(self._storage, *states, strict=True)
            if kept := list(dict.fromkeys(name for (name, _), one, other in pairs if one != other)):
                last = second.requests[max(at for at in second.requests if at < wipe.start)]
                self._fail(last, f"after a wipe, its operands still show in {', '.join(kept)}")

    def _fail(self, request: Request, problem: str) -> NoReturn:
        path = Path(self._waveform or Path(tempfile.mkdtemp(prefix="pynq-ecc-"), "unit.vcd"))
        self._rewind()
        # As traces, even the ports that the unit ignores are recorded.
        with self._simulator.write_vcd(str(path), traces=self._hardware):
            self._simulator.run()
        raise UnitMismatch(self._unit, request, problem, path)

    def _rewind(self) -> None:
        if self._has_run:
            self._simulator.reset()
        else:
            self._simulator.add_testbench(self._testbench)
        self._has_run = True

    async def _testbench(self, ctx: Any) -> None:
        self._failure, self._after_wipes = None, []
        plan, unit = self._plan, self._hardware
        response, latest = unit.response, next(iter(plan.requests.values()))
        eventful = {at + near for at in (*plan.requests, *plan.setup_words) for near in (-1, 0, 1)}
        eventful |= {edge for wipe in plan.wipes for edge in (wipe.start, wipe.stop)}
        for cycle in range(plan.end):
            if any(cycle == wipe.stop for wipe in plan.wipes):
                self._after_wipes.append([ctx.get(value) for _, value in self._storage])
            if cycle in eventful:
                self._drive(ctx, cycle)
            latest = plan.requests.get(cycle, latest)
            _, _, *seen = await ctx.tick().sample(
                response.valid, response.target, response.value, unit.busy
            )
            # A unit with no stage answers the interrupted request before the wipe begins.
            wiped = plan.is_wiping(cycle) or plan.is_wiping(cycle + 1)
            if not wiped and (problem := self._compare(cycle, *seen)):
                due = [when for when in plan.responses if when >= cycle]
                self._failure = plan.responses[min(due)][0] if due else latest, problem
                return

    def _drive(self, ctx: Any, cycle: int) -> None:
        plan, port, setup = self._plan, self._hardware.request, self._hardware.setup
        now, following = plan.requests.get(cycle), plan.requests.get(cycle + 1)
        # Between requests, the lane carries other units' operands.
        other = 0 if plan.is_wiping(cycle) else (1 << self._core.width) // 3
        operands = (
            dict(zip(now.op.fields.lstrip("d"), now.case.operands, strict=False)) if now else {}
        )
        written = plan.setup_words.get(cycle, SetupWord(0, 0, 0, 0))
        values = [
            (self._hardware.wipe, plan.is_wiping(cycle)),
            (setup.valid, cycle in plan.setup_words),
            *((getattr(setup, name), value) for name, value in written._asdict().items()),
            (port.op, now.op if now else Op.NOP),
            (port.slot, now.slot if now else 0),
            (port.target, now.target if now else 0),
            (port.next_op, following.op if following else Op.NOP),
            (port.next_slot, following.slot if following else 0),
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
            if target or value:
                return (
                    f"its idle response is not zero in cycle {cycle}, but {shown(value or target)}"
                )
            return None
        request, result = self._plan.responses[cycle]
        if not valid:
            return f"no result comes in cycle {cycle}, at its declared latency"
        if target != request.target:
            return f"the result in cycle {cycle} is for register {target}, not {request.target}"
        if value != result:
            return f"the hardware gives {shown(value)}, and the reference {shown(result)}"
        return None

"""The processor, one bundle at a time."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import count

from hw.spec import isa
from hw.spec.core import Core, remaining
from hw.spec.isa import Bundle, Control, Op, Slot
from hw.spec.jobs import ASYNC_LAG
from hw.spec.unit import Behaviour, Setup
from hw.spec.units.sha256 import compress
from pynq_driver.engine.compiler.graph import Digit
from pynq_driver.errors import HardwareError

Column = list[int]
"""One register, in each context that runs."""


@dataclass(frozen=True)
class Memories:
    """What the bus has written and programs only read."""

    instruction: Callable[[int], int]
    table: Callable[[int], int]
    setups: Callable[[int], tuple[Setup, ...]]
    keys: Callable[[int], int] = lambda entry: 0
    """An entry of the key slots, as this program may see it."""


@dataclass(frozen=True)
class _Issue:
    sources: tuple[int, ...]
    target: int | None
    latency: int
    reservation: int
    execute: Callable[..., Column | None]


# A short job would otherwise spend most of its time on these two.
_bundle = lru_cache(maxsize=8192)(Bundle.decode)


@lru_cache(maxsize=1024)
def _timing(
    core: Core, lane: int, op: Op, setups: tuple[Setup, ...], contexts: int
) -> tuple[Behaviour, int]:
    behaviour = core.behaviour(op, setups, lane)
    if behaviour is None or lane not in core.lanes(op):
        raise ValueError(f"lane {lane} has no {op.name} for this modulus")
    return behaviour, core.reservation(op, behaviour, contexts, lane)


class Machine:
    """One group of jobs on its way through a program.

    Results land when the hardware's would. Where the hardware's behaviour is undefined, as when
    two operations collide, this raises instead.
    """

    def __init__(
        self, core: Core, memories: Memories, registers: list[Column], entry: int, contexts: int
    ) -> None:
        self.registers = registers
        self.faults = [0] * len(registers[0])
        self.cycles = 0
        self.stopped = False
        self._core, self._memories, self._contexts = core, memories, contexts
        self.address = entry
        self._decoded: dict[int, tuple[Bundle, list[_Issue]]] = {}
        self._in_flight: list[tuple[int, int, int, Column]] = []
        self._order = count()
        self._landed_at: dict[int, int] = {}
        self._shared_until: dict[int, int] = {}
        self._reserved = 0
        self._turns = [0] * isa.STACK_DEPTH
        self._returns = [0] * isa.STACK_DEPTH
        self._tests = [(0, 0)]
        self._chaining: Column | None = None
        self._units_seen = [0] * len(core.units)
        self._units_free = [0] * len(core.units)
        self._signalled = [[0] * len(self.faults) for _ in core.units]

    def run(self, cycle_limit: int) -> None:
        """Go on until the program stops or has taken `cycle_limit` cycles."""
        registers, in_flight = self.registers, self._in_flight
        while not self.stopped and self.cycles < cycle_limit:
            bundle, issues = self._decoded.get(self.address) or self._decode()
            self.land()
            for issue in issues:
                if issue.reservation & self._reserved:
                    raise HardwareError(f"the operation at {self.address} collides with another")
                self._reserved |= issue.reservation
                result = issue.execute(*[registers[source] for source in issue.sources])
                if issue.target is not None and result is not None:
                    landing = self.cycles + issue.latency
                    heapq.heappush(in_flight, (landing, next(self._order), issue.target, result))

            cycles = self._contexts + bundle.delay
            self.address += 1
            if bundle.control is not Control.NEXT:
                cycles = self._control(bundle, cycles)
            self.address %= self._core.instructions
            self._reserved = remaining(self._reserved, cycles)
            self.cycles += cycles
        if self.stopped:
            self.land()
            if in_flight:
                raise HardwareError("the program stopped with a result still in flight")

    def land(self) -> None:
        """Write back what the next bundle will see."""
        in_flight = self._in_flight
        while in_flight and in_flight[0][0] <= self.cycles:
            landing, _, target, self.registers[target] = heapq.heappop(in_flight)
            self._landed_at[target] = landing
            if landing < self._shared_until.get(target, 0):
                raise HardwareError(f"a result lands in register {target} while PEER reads it")
            if in_flight and in_flight[0][0] == landing and in_flight[0][2] == target:
                raise HardwareError(f"two results land in register {target} in the same cycle")

    @property
    def in_flight(self) -> list[tuple[int, int]]:
        """For each result on its way, the cycle in which it lands and its register."""
        return [(landing, target) for landing, _, target, _ in sorted(self._in_flight)]

    def _control(self, bundle: Bundle, cycles: int) -> int:
        """Take the control action, and return the cycles that the bundle then lasts."""
        turns, returns = self._turns, self._returns
        match bundle.control:
            case Control.JUMP:
                self.address = bundle.argument
            case Control.BRANCH if self._condition():
                self.address = bundle.argument
            case Control.CALL:
                returns[:] = [self.address, *returns[:-1]]
                self.address = bundle.argument
            case Control.RETURN:
                self.address, returns[:] = returns[0], [*returns[1:], 0]
            case Control.LOOP:
                turns[:] = [bundle.argument, *turns[:-1]]
            case Control.AGAIN if turns[0]:
                turns[0] -= 1
                self.address = bundle.argument
            case Control.AGAIN:
                turns[:] = [*turns[1:], 0]
            case Control.WAIT:
                return self._end_of_wait(self.cycles + cycles) - self.cycles
            case Control.STOP:
                self.stopped = True
        return cycles

    def _end_of_wait(self, end: int) -> int:
        """A unit that has only just been started is not yet seen to be busy."""
        for seen, free in sorted(zip(self._units_seen, self._units_free, strict=True)):
            if seen <= end:
                end = max(end, free)
        return end

    def _condition(self) -> int:
        return next(value for landing, value in reversed(self._tests) if landing <= self.cycles)

    def _decode(self) -> tuple[Bundle, list[_Issue]]:
        try:
            bundle = _bundle(self._memories.instruction(self.address))
            issues = [
                self._issue(lane, slot, bundle.immediate)
                for lane, slot in enumerate(bundle.slots)
                if slot.op is not Op.NOP
            ]
        except ValueError as error:
            raise HardwareError(f"the instruction at {self.address} is invalid: {error}") from None
        self._decoded[self.address] = bundle, issues
        return bundle, issues

    def _issue(self, lane: int, slot: Slot, immediate: int) -> _Issue:
        core, op = self._core, slot.op
        setups = () if op.built_in else self._memories.setups(slot.modulus)
        behaviour, reservation = _timing(core, lane, op, setups, self._contexts)
        numbers = {name: getattr(slot, name) % core.registers for name in op.fields}
        target = numbers.pop("d", None)
        execute: Callable[..., Column | None]
        if op is Op.PEER:
            fields = isa.PEER_IMMEDIATE.unpack(immediate)
            execute = partial(self._peer, numbers["a"], fields["keep"], fields["flip"])
        elif op.built_in:
            execute = self._built_in(op, immediate)
        else:
            execute = self._on_unit(op, behaviour, lane, core.starts_alone(op, lane, immediate))
        return _Issue(tuple(numbers.values()), target, behaviour.latency, reservation, execute)

    def _on_unit(
        self, op: Op, behaviour: Behaviour, lane: int, alone: bool
    ) -> Callable[..., Column | None]:
        compute, duration = behaviour.compute, behaviour.duration
        unit = self._core.unit_index(op, lane)

        def check_idle() -> None:
            if self.cycles < self._units_free[unit]:
                raise HardwareError(f"{op.name} at {self.address} comes before its unit is done")

        def take() -> Column:
            check_idle()
            return self._signalled[unit]

        if compute is None:
            return take

        def operate(*columns: Column) -> Column:
            check_idle()
            return list(map(compute, *columns))

        def overwrite(*columns: Column) -> Column:
            self._signalled[unit] = operate(*columns)
            return self._signalled[unit]

        if duration is None:
            return overwrite if behaviour.replaces_result else operate

        def start(*columns: Column) -> None:
            check_idle()
            if alone:
                columns = tuple(column[:1] for column in columns)
            if any(value >= behaviour.limit for column in columns for value in column):
                raise HardwareError(f"{op.name} at {self.address} has an operand out of range")
            results = list(map(compute, *columns))
            self._signalled[unit] = results + self._signalled[unit][len(results) :]
            self._units_seen[unit] = seen = self.cycles + ASYNC_LAG
            self._units_free[unit] = seen + sum(map(duration, *columns))

        return start

    def _built_in(self, op: Op, immediate: int) -> Callable[..., Column | None]:
        match op:
            case Op.MOVE:
                return lambda a: a
            case Op.SELECT:
                return lambda *abc: [a if c & 1 else b for a, b, c in zip(*abc, strict=True)]
            case Op.EQUAL:
                return lambda *ab: [int(a == b) for a, b in zip(*ab, strict=True)]
            case Op.BITS | Op.MIRROR:
                digit = Digit(**isa.DIGIT_IMMEDIATE.unpack(immediate), mirrored=op is Op.MIRROR)
                return lambda a: [digit.of(value, self._turns[0]) for value in a]
            case Op.LOAD:
                return lambda c: self._load(c, **isa.LOAD_IMMEDIATE.unpack(immediate))
            case Op.FAULT:
                return lambda c: self._fault(c, **isa.FAULT_IMMEDIATE.unpack(immediate))
            case Op.CHAIN:
                return self._chain
            case Op.COMPRESS:
                return self._compress
            case Op.KEY:
                part, entry = isa.KEY_IMMEDIATE.unpack(immediate)["part"], self._memories.keys
                return lambda c: [entry(slot % isa.KEY_SLOTS * isa.KEY_PARTS + part) for slot in c]
        return self._test

    def _chain(self, values: Column) -> None:
        self._chaining = values

    def _compress(self, high: Column, low: Column) -> Column:
        if self._chaining is None:
            raise HardwareError(f"COMPRESS at {self.address} comes before any CHAIN")
        return list(map(compress, self._chaining, high, low))

    def _peer(self, number: int, keep: int, flip: int, a: Column, b: Column) -> Column:
        """Contexts issue and land one after another, so `a` must stand still around the read."""
        spread = self._contexts - 1
        if self._landed_at.get(number, -spread) + spread > self.cycles:
            raise HardwareError(f"PEER at {self.address} comes before every context has its value")
        self._shared_until[number] = self.cycles + spread + 1
        peers = [context & keep ^ flip for context in range(len(a))]
        return [a[peer] if peer < len(a) else own for peer, own in zip(peers, b, strict=True)]

    def _load(self, indices: Sequence[int], base: int, width: int, size: int) -> Column:
        first = base + (self._turns[0] << width if width else 0)
        kept = (1 << min(32 * isa.LOAD_WORDS[size], self._core.width)) - 1
        return [self._memories.table(first + index % (1 << width)) & kept for index in indices]

    def _fault(self, flags: Sequence[int], bits: int, when: int) -> None:
        for context, flag in enumerate(flags):
            if flag & 1 == when:
                self.faults[context] |= bits

    def _test(self, flags: Sequence[int]) -> None:
        landing = self.cycles + isa.BUILT_IN_LATENCY
        self._tests = [*self._tests[-isa.BUILT_IN_LATENCY :], (landing, flags[0] & 1)]

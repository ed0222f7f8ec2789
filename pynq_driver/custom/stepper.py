"""One job on the model, a bundle at a time, with its registers in view."""

from collections.abc import Iterator, Sequence

from pynq_driver.custom.disassembler import Listing
from pynq_driver.custom.object_code import ObjectCode
from pynq_driver.custom.values import CYCLE_LIMIT, Result, checked_limit, result_of
from pynq_driver.engine.backends.model.machine import Machine, Memories
from pynq_driver.engine.compiler.moduli import setups_for
from pynq_driver.engine.supervisor import Outcome
from pynq_driver.errors import CycleLimitReached, InvalidArgument


class Stepper:
    """Made by `Program.stepper`. Printing it shows the next instruction and the registers."""

    def __init__(self, program: ObjectCode, inputs: Sequence[int]) -> None:
        self._program, self._listing = program, Listing(program)
        code, core = program._code, program.core
        self._table = [value for segment in code.segments for value in segment.values]
        memories = Memories(
            program.instructions.__getitem__,
            lambda address: self._table[address] if address < len(self._table) else 0,
            lambda slot: setups_for(core, code.moduli[slot]),
        )
        columns = [[value] for value in (*inputs, *[0] * (core.registers - len(inputs)))]
        self._machine = Machine(core, memories, columns, entry=0, contexts=1)
        self._inputs = dict(enumerate(columns[: len(inputs)]))
        self._written = set(self._inputs)

    @property
    def cycle(self) -> int:
        """From the program's first bundle. A run's `cycles` also count moving its job."""
        return self._machine.cycles

    @property
    def stopped(self) -> bool:
        return self._machine.stopped

    @property
    def address(self) -> int | None:
        """The next bundle's."""
        return None if self.stopped else self._machine.address

    @property
    def instruction(self) -> str | None:
        """The next bundle, disassembled."""
        return None if self.stopped else self._listing.instruction(self._machine.address)

    @property
    def line(self) -> int | None:
        """The line of assembly that the next bundle comes from, if it comes from one."""
        lines = self._program._lines
        return (lines[self._machine.address] or None) if lines and not self.stopped else None

    @property
    def memory(self) -> tuple[int, ...]:
        """Every register, as the core holds it."""
        return tuple(column[0] for column in self._machine.registers)

    @property
    def table(self) -> tuple[int, ...]:
        """The table memory, as the core holds it."""
        return tuple(self._table)

    @property
    def values(self) -> dict[str, int]:
        """What each register written so far stands for: of a field element, its least residue."""
        return {self._listing.register(number): self._value(number) for number in self._shown()}

    @property
    def in_flight(self) -> dict[str, int]:
        """The registers that a result is on its way to, each with the cycle when it lands."""
        return {self._listing.register(number): at for at, number in self._machine.in_flight}

    @property
    def result(self) -> Result:
        """What a run would give, once the program has stopped."""
        if not self.stopped:
            raise InvalidArgument("the program has not stopped yet")
        shape = self._program._code.shape
        outputs = self.memory[shape.first_output :][: shape.outputs]
        kept = tuple(value % (1 << 32 * shape.words) for value in outputs)
        return result_of(Outcome(self._machine.faults[0], kept), self._program._has_checks)

    def step(self) -> "Stepper":
        """Issue one bundle, and let its delay pass."""
        machine = self._machine
        if not self.stopped:
            slots = self._program._code.bundles[machine.address].slots
            self._written.update(slot.d for slot in slots if "d" in slot.op.fields)
            machine.run(machine.cycles + 1)
            machine.land()
        return self

    def run(self, until: str | None = None, *, cycle_limit: int = CYCLE_LIMIT) -> "Stepper":
        """Step on to the end, or until the label's bundle is next."""
        labels, limit = self._program.labels, checked_limit(cycle_limit)
        if until is not None and until not in labels:
            raise InvalidArgument(f"no label is named {until}")
        while not self.step().stopped and (until is None or self.address != labels[until]):
            if self.cycle > limit:
                raise CycleLimitReached(f"the program had not stopped after {limit:,} cycles")
        return self

    def _shown(self) -> list[int]:
        """In assembly, the assembler's own registers are left out."""
        kinds = self._program._kinds
        return sorted(number for number in self._written if number in kinds or not kinds)

    def _value(self, number: int) -> int:
        column, kind = self._machine.registers[number], self._program._kinds.get(number)
        # An input is a plain integer until the program has converted it.
        if kind is None or column is self._inputs.get(number):
            return column[0]
        modulus = self._program._code.moduli[kind]
        return column[0] * pow(self._program.core.radix(modulus), -1, modulus.value) % modulus.value

    def __repr__(self) -> str:
        return "\n".join(self._view())

    def _view(self) -> Iterator[str]:
        if self.stopped:
            yield f"cycle {self.cycle}: stopped"
        else:
            source = f"  (line {self.line})" if self.line else ""
            yield f"cycle {self.cycle}, next {self.address}: {self.instruction}{source}"
        landings, memory = self.in_flight, self.memory
        width = max(map(len, self.values), default=0)
        for number, (name, value) in zip(self._shown(), self.values.items(), strict=True):
            notes = [f"held as {memory[number]:#x}"] * (memory[number] != value)
            notes += [f"a new value lands at cycle {landings[name]}"] if name in landings else []
            yield f"  {name:<{width}} = {value}" + (f"  ({'; '.join(notes)})" if notes else "")

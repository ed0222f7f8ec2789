"""Runs a memory image: by the core's control unit, or with the host standing in for one."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from hw.spec.ananyi.instructions import (
    INSTRUCTION,
    JUMP,
    REGISTER,
    STOP,
    WORDS,
    Mnemonic,
    read_value,
    value_words,
    write_value,
)
from hw.spec.image_core import CYCLE_LIMIT
from hw.spec.units.nist_primes import PRIMES, NistPrime
from pynq_driver.engine.ananyi.driver import ImageDriver
from pynq_driver.engine.compiler.language import Element, Field, Word, fault_if, trace
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor import Supervisor
from pynq_driver.errors import DivisionByZero, InvalidProgram
from pynq_driver.papers.ananyi.image import (
    Assembly,
    checked_cycle_limit,
    checked_entry,
    named_image,
)

_ARITHMETIC: dict[Mnemonic, Callable[..., Element]] = {
    Mnemonic.ADD: operator.add,
    Mnemonic.SUB: operator.sub,
    Mnemonic.MULT: operator.mul,
    Mnemonic.INV: Element.inverse,
}
SEQUENCING = "fetching, decoding and recompiling the image's instructions"
_JOB_VALUES = 48
"""A job ends once it has this many inputs, steps and outputs, so that 64 registers hold it."""

_Step = tuple[Mnemonic, tuple[int, ...]]
"""Its operands are the indices of earlier steps, or -1 - n for the job's input n."""


def run_image(
    supervisor: Supervisor,
    image: Assembly | Iterable[int],
    entry: int = 1,
    cycle_limit: int = CYCLE_LIMIT,
) -> list[int]:
    """Have the core execute an image or, if it cannot, follow the image with jobs."""
    (words, _), start = named_image(image), checked_entry(entry)
    limit = checked_cycle_limit(cycle_limit)

    def work() -> list[int]:
        driver, tally = supervisor.coprocessor, supervisor.tally
        if isinstance(driver, ImageDriver) and not tally.redoing:
            return driver.run_image(words, start, limit, tally)
        return _follow(supervisor, list(words), start)

    return supervisor.guarded(work)


def _follow(supervisor: Supervisor, words: list[int], address: int) -> list[int]:
    memory = _Memory(supervisor, words)
    visited: set[int] = set()
    with supervisor.call():
        supervisor.tally.in_software |= {SEQUENCING}
        while True:
            if not REGISTER < address < WORDS:
                raise InvalidProgram(
                    f"the program reaches address {address}: instructions lie in 1..{WORDS - 1}"
                )
            if address in visited:
                raise InvalidProgram(
                    f"the program returns to address {address}, and has no way out"
                )
            visited.add(address)
            fields = INSTRUCTION.unpack(memory.fetch(address))
            opcode = INSTRUCTION.pack(operation=fields["operation"], prime=fields["prime"])
            if opcode == STOP:
                memory.settle()
                return memory.words
            if opcode == JUMP:
                address = fields["operand1"]
                continue
            try:
                memory.execute(**fields)
            except (InvalidProgram, DivisionByZero) as error:
                raise type(error)(f"at address {address}, {error}") from None
            address += 1


@dataclass
class _Job:
    """Instructions on one prime that have not yet run."""

    prime: NistPrime
    inputs: list[int] = field(default_factory=list)
    steps: list[_Step] = field(default_factory=list)
    read: dict[int, int] = field(default_factory=dict)
    written: dict[int, int] = field(default_factory=dict)
    """For each address, the step whose result it gets."""

    def overlaps(self, address: int, count: int) -> set[int]:
        size = value_words(self.prime)
        return {at for at in self.written if at != REGISTER and -size < at - address < count}


class _Memory:
    """Gathers instructions into jobs. A job runs early if words that it writes are needed raw."""

    def __init__(self, supervisor: Supervisor, words: list[int]) -> None:
        self.words = words
        self._supervisor = supervisor
        self._register: int | None = None
        self._job = _Job(PRIMES[0])

    def fetch(self, address: int) -> int:
        if self._job.overlaps(address, 1):
            self.settle()
        return self.words[address]

    def execute(
        self, operation: int, prime: int, operand1: int, operand2: int, result: int
    ) -> None:
        if prime >= len(PRIMES):
            raise InvalidProgram(f"the opcode {operation:02b}{prime:03b} names no prime")
        operands = [operand1] if operation == Mnemonic.INV else [operand1, operand2]
        count, job = value_words(PRIMES[prime]), self._job
        in_memory = {*operands, result} - {REGISTER}
        if any(at + count > WORDS for at in in_memory):
            raise InvalidProgram(f"a value of {count} words runs past the end of the memory")
        if (
            job.prime is not PRIMES[prime]
            or any(job.overlaps(at, count) - {at} for at in in_memory)
            or len(job.inputs) + len(job.steps) + len(job.written) >= _JOB_VALUES
        ):
            self.settle()
            job = self._job = _Job(PRIMES[prime])
        job.steps.append((Mnemonic(operation), tuple(map(self._source, operands))))
        job.written[result] = job.written[REGISTER] = len(job.steps) - 1
        if operation == Mnemonic.INV:
            self.settle()  # so that a fault is this instruction's

    def _source(self, address: int) -> int:
        job = self._job
        if address in job.written:
            return job.written[address]
        if address not in job.read:
            stored = read_value(self.words, address, value_words(job.prime))
            value = self._register if address == REGISTER else stored
            if value is None:
                raise InvalidProgram("the operand register is read before it holds a result")
            if value >= job.prime.value:
                raise InvalidProgram(
                    f"the operand at address {address} is not below the prime of P-{job.prime.bits}"
                )
            job.inputs.append(value)
            job.read[address] = -len(job.inputs)
        return job.read[address]

    def settle(self) -> None:
        job, self._job = self._job, _Job(self._job.prime)
        if not job.steps:
            return
        kept = tuple(dict.fromkeys(job.written.values()))
        routine = _routine(job.prime, len(job.inputs), tuple(job.steps), kept)
        outcome = self._supervisor.run(routine, *job.inputs)
        if outcome.faults:
            raise DivisionByZero("INV has an operand of zero")
        results = dict(zip(kept, outcome.values, strict=True))
        self._register = results[job.written.pop(REGISTER)]
        for address, step in job.written.items():
            write_value(self.words, address, value_words(job.prime), results[step])


@lru_cache(maxsize=64)
def _routine(
    prime: NistPrime, inputs: int, steps: tuple[_Step, ...], kept: tuple[int, ...]
) -> Routine:
    def run(*words: Word) -> list[Word]:
        values = {-1 - index: Field(prime.value)(word) for index, word in enumerate(words)}
        for index, (operation, sources) in enumerate(steps):
            if operation is Mnemonic.INV:
                fault_if(values[sources[0]].is_zero(), 1)
            values[index] = _ARITHMETIC[operation](*(values[source] for source in sources))
        return [values[index].residue() for index in kept]

    return trace(run, name="image", inputs=inputs, bits=prime.factor_bits, secret=False)

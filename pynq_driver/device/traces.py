"""Sets of activity traces with their inputs and outputs, for side-channel analysis."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hw.spec.unit import READ_CYCLES
from pynq_driver.common.display import facts
from pynq_driver.engine.backends.model import ModelBus
from pynq_driver.engine.backends.model.observed import IssuedOp
from pynq_driver.engine.supervisor import Supervisor
from pynq_driver.engine.supervisor.activity import COUNTED, Activity, measure
from pynq_driver.errors import InvalidArgument

_Issued = list[tuple[int, IssuedOp]]
"""Operations, each with the cycle of the trace in which its program began."""
_COMMAND_LAG = 1
"""In an `rtl` trace, from the end of a command's write to the cycle that the model counts as 0."""


@dataclass(frozen=True, eq=False, repr=False)
class Traces:
    """One trace for each call of an operation. Made by `Device.traces`."""

    backend: str
    samples: NDArray[np.float32]
    """A row for each call, and a column for each cycle: the bits that changed, plus the noise."""
    lengths: NDArray[np.int64]
    """The cycles of each call. A shorter row is filled up with idle cycles."""
    inputs: NDArray[np.uint8]
    """A row of bytes for each call. Integers are big-endian, and a tuple's lie side by side."""
    outputs: NDArray[np.uint8]
    """What each call returned, in the same form."""
    instructions: NDArray[np.str_]
    """For each cycle of the first trace, the operations that read operands or write a result."""
    radixes: dict[int, int]
    """For each modulus of the programs, the R for which the core holds x as x * R."""

    def __len__(self) -> int:
        return len(self.samples)

    def __repr__(self) -> str:
        return f"<Traces: {len(self):,} of {self.samples.shape[1]:,} cycles, on {self.backend}>"

    def _repr_html_(self) -> str:
        shapes = {
            name: " by ".join(f"{side:,}" for side in getattr(self, name).shape)
            for name in ("samples", "inputs", "outputs", "instructions")
        }
        return facts(f"Traces of simulated bit changes in {COUNTED[self.backend]}", shapes)


def record_traces(
    supervisor: Supervisor,
    operation: Callable[[Any], Any],
    inputs: Iterable[Any],
    noise: float,
    seed: int | None,
) -> Traces:
    """Do the work of `Device.traces`."""
    if not callable(operation) or not isinstance(inputs, Iterable):
        raise InvalidArgument("traces takes a function of one input, and then the inputs")
    if not isinstance(noise, Real) or not 0 <= noise < math.inf:
        raise InvalidArgument("noise is a standard deviation, in bit changes, from 0 up")
    if not (given := list(inputs)):
        raise InvalidArgument("traces needs at least one input")
    input_bytes = _as_bytes("input", given)
    with measure(supervisor):  # refuses a device that cannot count
        assert supervisor.core and supervisor.coprocessor
    first, result, operations = _first_call(supervisor, lambda: operation(given[0]))
    activities, results = [first], [result]
    for each in given[1:]:
        with measure(supervisor) as activity:
            results.append(operation(each))
        activities.append(activity)
    lengths = np.array([len(each.trace) for each in activities], np.int64)
    if not lengths.all():
        raise InvalidArgument("the operation ran nothing on this device")
    program = supervisor.coprocessor.loader.selected
    moduli = program.moduli if program else ()
    radixes = {int(each.value): supervisor.core.radix(each) for each in moduli}

    samples = np.zeros((len(given), lengths.max()), np.float32)
    draw = np.random.default_rng(seed)
    for row, each in zip(samples, activities, strict=True):
        row[: len(each.trace)] = each.trace
        row += draw.normal(0, noise, len(row))
    instructions = _instructions(operations, samples.shape[1])
    outputs = _as_bytes("result", results)
    return Traces(
        activities[0].backend, samples, lengths, input_bytes, outputs, instructions, radixes
    )


def _first_call(supervisor: Supervisor, call: Callable[[], Any]) -> tuple[Activity, Any, _Issued]:
    """Make a call to load its programs, and then again to count it and list its operations."""
    assert supervisor.core and supervisor.coprocessor
    bus: Any = supervisor.coprocessor.bus
    operations: _Issued = []
    if isinstance(bus, ModelBus):
        call()
        with measure(supervisor) as activity:
            bus.note_operations(operations)
            result = call()
        return activity, result, operations

    # The Verilog does not tell what it issues, so a model is given the same writes.
    supervisor.reload()
    writes: list[tuple[int, int, Any]] = []
    bus.writes = writes
    try:
        call()
        began = bus.simulator.cycle
        with measure(supervisor) as activity:
            result = call()
    finally:
        bus.writes = None
    model = ModelBus(supervisor.core)
    for cycle, offset, words in writes:
        issued: _Issued = []
        model.start_counting()
        model.note_operations(issued)
        model.write(offset, words)
        model.pause(sys.maxsize)
        if cycle > began:
            operations += [(cycle - began + _COMMAND_LAG + start, each) for start, each in issued]
    return activity, result, operations


def _instructions(operations: _Issued, cycles: int) -> NDArray[np.str_]:
    events = defaultdict(list)
    for start, operation in operations:
        slot = operation.slot
        registers = ", ".join(f"r{getattr(slot, name)}" for name in slot.op.fields)
        text = f"{slot.op.name} {registers} at {operation.address}"
        for context in range(len(operation.operands[0]) if operation.operands else 0):
            events[start + operation.cycle + READ_CYCLES + context].append(f"{text} reads")
        for context in range(len(operation.result or ())):
            events[start + operation.done + context].append(f"{text} writes")
    return np.array(["; ".join(events[cycle]) for cycle in range(cycles)])


def _as_bytes(what: str, values: Sequence[Any]) -> NDArray[np.uint8]:
    """Each part of the values gets as many columns as its longest needs."""
    rows = [_parts(what, value) for value in values]
    count = max(map(len, rows))
    rows = [row + [b""] * (count - len(row)) for row in rows]
    columns = [[b""] * len(rows)]
    for parts in zip(*rows, strict=True):
        width = max(len(each) if isinstance(each, bytes) else _length(each) for each in parts)
        columns.append(
            [
                each.ljust(width, b"\0") if isinstance(each, bytes) else each.to_bytes(width, "big")
                for each in parts
            ]
        )
    joined = bytearray().join(b"".join(row) for row in zip(*columns, strict=True))
    return np.array(joined, np.uint8).reshape(len(rows), len(joined) // len(rows))


def _length(number: int) -> int:
    return max(1, -(-number.bit_length() // 8))


def _parts(what: str, value: Any) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, bytes | bytearray | memoryview):
        return [bytes(value)]
    if isinstance(value, Integral) and int(value) >= 0:
        return [int(value)]
    if isinstance(value, tuple | list | np.ndarray):
        return [part for each in value for part in _parts(what, each)]
    raise InvalidArgument(
        f"each {what} must be bytes, an integer from 0 up or a tuple of those, "
        f"not this {type(value).__name__}"
    )

"""The formulas' operation counts, each method's cycles, and the time to compile for a new k."""

import random
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import mean, median

from hw.spec.core import Core
from overlay.tools import progress
from pynq_driver.crypto.curves import Curve, get_curve
from pynq_driver.crypto.formulas.coordinates import COORDINATES
from pynq_driver.device import Device
from pynq_driver.engine.compiler.graph import Kind, nodes
from pynq_driver.engine.compiler.language import graph_of
from pynq_driver.errors import HardwareError, InvalidProgram
from pynq_driver.measure.bench.text import table
from pynq_driver.measure.bench.work import CURVE, hardware_of
from pynq_driver.scheduler import METHODS, Schedule
from pynq_driver.scheduler.operations import PointOperation, as_job
from pynq_driver.scheduler.steps import Action

_TABLE_1 = {
    ("affine", Action.DOUBLE): "I + 4M",
    ("projective", Action.DOUBLE): "10M",
    ("chudnovsky", Action.DOUBLE): "9M",
    ("jacobian", Action.DOUBLE): "8M",
    ("affine", Action.ADD): "I + 3M",
    ("jacobian", Action.ADD): "16M",
    ("chudnovsky", Action.ADD): "14M",
    ("projective", Action.ADD): "14M",
    ("mixed", Action.ADD): "11M",
}
_OTHER_CURVES = ("brainpoolP256r1", "secp256k1")
_COUNT_NOTES = (
    "A square counts as M. Multiples by 2 to 8 are additions, which the thesis also leaves out.",
    "Its table is for a = -3, where 3X^2 + aZ^4 is the one product 3(X - Z^2)(X + Z^2).",
    "For any other a it is three: X^2, Z^4 and the product with a. Affine doubling only adds a.",
    "With a = 0 it is X^2 alone, and Jacobian doubling does not even need Z^2.",
    "The formulas that it prints as standard projective are the Jacobian ones, of 8M and 16M;",
    "its table has the counts of the true ones, which are traced here.",
)
_SAMPLES = 2
_TARGET_MS = 50
_LENGTHS = (256, 512, 1024, 2048)


@dataclass(frozen=True)
class Count:
    """The field operations in one point operation, as published and as traced."""

    operation: str
    thesis: str
    traced: str
    """With a = -3."""
    any_a: str
    zero_a: str


@dataclass(frozen=True)
class MethodCycles:
    """The cycles of one scalar method."""

    method: str
    variable_time: bool
    cycles: dict[str, int]
    """For each system of coordinates that it admits and the core can hold."""


@dataclass(frozen=True)
class CompileTime:
    """How long the host takes to compile one method for a scalar."""

    shape: str
    bits: int
    instructions: int
    milliseconds: float
    """CPU time from k to the encoded instructions, once the point operations are compiled."""


@dataclass(frozen=True)
class Methods:
    """All that `bench --methods` finds."""

    backend: str
    core: str
    counts: list[Count]
    cycles: list[MethodCycles]
    first_compile_milliseconds: float
    """With the point operations, which a process compiles once for each curve."""
    compile_times: list[CompileTime]
    target_milliseconds: int = _TARGET_MS


def measure_methods(device: Device) -> Methods:
    """Count, run and time each scalar method."""
    core, draw = hardware_of(device), random.Random(0)
    with progress(f"Measuring the scalar methods on {device.backend}"):
        _, first = _compile(core, "calls", draw.getrandbits(_LENGTHS[0]))
        times = list(_compile_times(core, draw))
        cycles = list(_method_cycles(device, draw))
    return Methods(device.backend, core.name, list(operation_counts()), cycles, first, times)


def operation_counts() -> Iterator[Count]:
    """Count the field operations of each point operation, in each system of coordinates."""
    curves = [get_curve(name) for name in (CURVE, *_OTHER_CURVES)]
    for (coordinates, action), published in _TABLE_1.items():
        counted = (count_formula(curve, coordinates, action) for curve in curves)
        yield Count(f"{coordinates} {action.value}", published, *counted)


def count_formula(curve: Curve, coordinates: str, action: Action) -> str:
    """Write out a point operation's cost. As the literature writes it, such as "I + 3M"."""
    inversions, products = inversions_and_products(curve, coordinates, action)
    return "I + " * inversions + f"{products}M"


def inversions_and_products(curve: Curve, coordinates: str, action: Action) -> tuple[int, int]:
    """Count a point operation's inversions and products from its trace."""
    total, addend = COORDINATES[coordinates]
    sources = (total, addend) if action is Action.ADD else (total,)
    routine = as_job(PointOperation(curve, "unit", action, total, sources))
    kinds = Counter(node.kind for node in nodes(graph_of(routine).body))
    divisions = kinds[Kind.DIVIDE]
    return kinds[Kind.INVERT] + divisions, kinds[Kind.MUL] + divisions


def _method_cycles(device: Device, draw: random.Random) -> Iterator[MethodCycles]:
    curve = get_curve(CURVE)
    scalars = [draw.randrange(curve.order) for _ in range(_SAMPLES)]
    expected = {
        k: device.multiply(curve, k, curve.generator, partition="software") for k in scalars
    }

    def cycles(k: int, method: str, coordinates: str) -> int:
        found = device.multiply(curve, k, curve.generator, method=method, coordinates=coordinates)
        if found != expected[k] or not device.last_run or device.last_run.cycles is None:
            raise HardwareError(f"{method} in {coordinates} coordinates disagrees with software")
        return device.last_run.cycles

    for name, method in METHODS.items():
        row = {}
        for coordinates in method.coordinates:
            try:
                row[coordinates] = round(mean(cycles(k, name, coordinates) for k in scalars))
            except InvalidProgram:
                continue
        yield MethodCycles(name, device.schedule(curve, 1, method=name).variable_time, row)


def _compile(core: Core, shape: str, k: int) -> tuple[int, float]:
    began = time.process_time()
    schedule = Schedule.of(get_curve(CURVE), [k], core, method="naf", shape=shape)
    programs = (piece.program for piece in schedule.pieces())
    instructions = sum(len(each.encode(0, [0], each.bases)) for each in programs)
    return instructions, (time.process_time() - began) * 1e3


def _compile_times(core: Core, draw: random.Random) -> Iterator[CompileTime]:
    for shape in ("calls", "unrolled"):
        for bits in _LENGTHS:
            runs = [_compile(core, shape, draw.getrandbits(bits)) for _ in range(5)]
            instructions, milliseconds = map(median, zip(*runs, strict=True))
            yield CompileTime(shape, bits, int(instructions), milliseconds)


def describe(methods: Methods) -> Iterator[str]:
    """Give the lines that report the methods."""
    yield "Operations in the traced programs, beside Table 1 of Ananyi's thesis."
    yield from table(
        ("Point operation", "thesis", "a = -3", "any a", "a = 0"),
        [(row.operation, row.thesis, row.traced, row.any_a, row.zero_a) for row in methods.counts],
    )
    yield from ("", *_COUNT_NOTES)
    yield (
        f"\nCycles for k times {CURVE}'s generator on the {methods.core} core ({methods.backend}), "
        f"the mean of {_SAMPLES} seeded k."
    )
    yield from table(
        ("Method", *COORDINATES, "time depends on k"),
        [
            (
                row.method,
                *(f"{row.cycles[name]:,}" if name in row.cycles else "-" for name in COORDINATES),
                "yes" if row.variable_time else "no",
            )
            for row in methods.cycles
        ],
    )
    yield f"\nCPU time to schedule and compile {CURVE} for a new k, by naf in Jacobian coordinates."
    yield from table(
        ("Shape", "bits of k", "instructions", "ms", "us each", "target"),
        [_compile_row(row) for row in methods.compile_times],
    )
    yield (
        f"\nThe first k takes {methods.first_compile_milliseconds:.0f} ms: "
        "it also compiles the point operations."
    )


def _compile_row(row: CompileTime) -> tuple[str, ...]:
    verdict = f"{_TARGET_MS} ms {'met' if row.milliseconds < _TARGET_MS else 'MISSED'}"
    return (
        row.shape,
        str(row.bits),
        f"{row.instructions:,}",
        f"{row.milliseconds:.1f}",
        f"{row.milliseconds * 1e3 / row.instructions:.1f}",
        verdict if row.bits == _LENGTHS[0] else "",
    )

"""One kP at each partition, beside Nguyen's, and what overlapping the scheduler gains."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from overlay.tools import progress
from pynq_driver.crypto.curves import get_curve
from pynq_driver.device import Device
from pynq_driver.engine.supervisor import BusCost
from pynq_driver.engine.supervisor.run import Breakdown, Run
from pynq_driver.errors import HardwareError
from pynq_driver.measure.bench.text import table
from pynq_driver.measure.bench.work import CURVE, hardware_of

_JOB = {"method": "binary-rl", "coordinates": "jacobian"}
_SCHEMES: dict[str, tuple[str, dict[str, Any], tuple[int, ...]]] = {
    # Ours, Nguyen's name, and his microseconds end to end on one chip and on two.
    "software": ("H00", {**_JOB, "partition": "software"}, (31_050,)),
    "field": ("", {**_JOB, "partition": "field"}, ()),
    "point": ("HML", {**_JOB, "partition": "point"}, (99_867, 101_145)),
    "scalar, loop": ("0HL iterative", {**_JOB, "shape": "loop"}, (7_167, 3_914)),
    "scalar, unrolled": ("0HL unrolled", {**_JOB, "shape": "unrolled"}, (3_615,)),
    "scalar, loop-calls": ("0HM", {**_JOB, "shape": "loop-calls"}, (4_936, 3_522)),
    "scalar, calls": ("", {**_JOB, "shape": "calls"}, ()),
    "scalar, best": ("00H", {}, (3_349,)),
}
_STREAMS = (("P-256", "jacobian"), ("P-256", "affine"), ("P-521", "affine"))
_REPEATS = 3


@dataclass(frozen=True)
class Partition:
    """One cut between host and core, with its time."""

    name: str
    scheme: str
    """Nguyen's name for it."""
    cycles: int | None
    bus_calls: int
    seconds: Breakdown
    total_seconds: float
    speed_up: float
    published_speed_ups: list[float]


@dataclass(frozen=True)
class Overlap:
    """What preparing the next piece while the core runs saves on one job."""

    job: str
    pieces: int
    core_seconds: float
    host_seconds: float
    serial_seconds: float
    overlapped_seconds: float
    gain: float
    """The share of the serial time that is saved."""


@dataclass(frozen=True)
class Partitions:
    """All that `bench --partitions` finds."""

    backend: str
    core: str
    bus_cost: BusCost | None
    """None on the board, where transfers are measured."""
    best: str
    partitions: list[Partition]
    overlaps: list[Overlap]


def measure_partitions(device: Device) -> Partitions:
    """Run one multiplication at each partition."""
    core, curve = hardware_of(device), get_curve(CURVE)
    k = random.Random(0).randrange(curve.order)
    point = device.multiply(curve, 2, curve.generator, partition="software")
    assert point is not None
    best = device.choose(curve, k, point).best
    chosen = {"method": best.method, "coordinates": best.coordinates, "window": best.window}
    with progress(f"Measuring the partitions on {device.backend}"):
        runs = {
            name: _quickest(device, CURVE, k, options or chosen)
            for name, (_, options, _) in _SCHEMES.items()
        }
        overlaps = [_overlap(device, *stream) for stream in _STREAMS if device.serves(stream[0])]
    rows, (published_software,) = [], _SCHEMES["software"][2]
    for name, run in runs.items():
        scheme, _, published = _SCHEMES[name]
        total = run.breakdown.total
        speed_up = runs["software"].breakdown.total / total
        theirs = [published_software / each for each in published]
        rows.append(
            Partition(
                name, scheme, run.cycles, run.bus_calls, run.breakdown, total, speed_up, theirs
            )
        )
    price = None if device.backend == "board" else device.bus_cost
    return Partitions(device.backend, core.name, price, str(best), rows, overlaps)


def _quickest(device: Device, name: str, k: int, options: dict[str, Any]) -> Run:
    """The first run also compiles, and the host's share of any is open to disturbance."""
    curve, runs = get_curve(name), []
    point = device.multiply(curve, 2, curve.generator, partition="software")
    expected = device.multiply(curve, 2 * k, curve.generator, partition="software")
    for _ in range(_REPEATS):
        if device.multiply(curve, k, point, **options) != expected:
            raise HardwareError(f"kP with {options} disagrees with software")
        assert device.last_run is not None
        runs.append(device.last_run)
    return min(runs, key=lambda run: run.breakdown.total)


def _overlap(device: Device, curve: str, coordinates: str) -> Overlap:
    k = random.Random(0).randrange(get_curve(curve).order)
    options = {"method": "naf", "coordinates": coordinates, "shape": "unrolled"}
    spent = _quickest(device, curve, k, options).breakdown
    pieces = sum(1 for _ in device.schedule(curve, k, **options).pieces())
    serial = spent.total + spent.overlapped
    times = spent.compute, spent.host, serial, spent.total
    return Overlap(f"{curve} {coordinates}", pieces, *times, spent.overlapped / serial)


def describe(found: Partitions) -> Iterator[str]:
    """Give the lines that report the partitions."""
    yield f"One kP on {CURVE} at each partition, on the {found.core} core ({found.backend}), in us."
    yield f"The job is {', '.join(_JOB.values())}; the best program is {found.best}."
    if price := found.bus_cost:
        yield (
            "Compute is simulated cycles at the estimated clock. Transfers are priced at "
            f"{price.call * 1e6:g} us a call\nand {price.word * 1e6:g} us a word. "
            "Host time and software are measured on this machine."
        )
    heading = "Partition", "cycles", "bus calls", "in", "compute", "out", "host", "total"
    yield from table(
        (*heading, "speed-up", "Nguyen", "his speed-up"),
        [_partition_row(row) for row in found.partitions],
    )
    yield "\nNguyen's figures are published, for one chip and for two, on a binary field."
    yield "\nThe scheduler beside the core: naf, unrolled and so streamed, in us."
    yield from table(
        ("Job", "pieces", "core", "host", "one after the other", "overlapped", "gain"),
        [_overlap_row(row) for row in found.overlaps],
    )


def _microseconds(*seconds: float) -> list[str]:
    return [f"{each * 1e6:,.0f}" for each in seconds]


def _partition_row(row: Partition) -> tuple[str, ...]:
    spent = row.seconds
    times = spent.transfer_in, spent.compute, spent.transfer_out, spent.host, row.total_seconds
    return (
        row.name,
        "" if row.cycles is None else f"{row.cycles:,}",
        f"{row.bus_calls:,}",
        *_microseconds(*times),
        f"{row.speed_up:.2f}",
        row.scheme,
        ", ".join(f"{each:.2f}" for each in row.published_speed_ups),
    )


def _overlap_row(row: Overlap) -> tuple[str, ...]:
    times = row.core_seconds, row.host_seconds, row.serial_seconds, row.overlapped_seconds
    return row.job, str(row.pieces), *_microseconds(*times), f"{row.gain:.1%}"

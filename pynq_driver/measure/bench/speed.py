"""The speed benchmark as a whole, and its text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from hw.spec.transfer import MEMORY_LATENCY
from overlay.tools import progress
from pynq_driver.device import Device
from pynq_driver.measure.bench.host import HostCost, Scaling, measure_host, measure_scaling
from pynq_driver.measure.bench.peers import PUBLISHED, PYCA, Peer, measure_peers
from pynq_driver.measure.bench.start import Start, measure_starts
from pynq_driver.measure.bench.text import table
from pynq_driver.measure.bench.work import BATCH, Work, hardware_of, measure_work


@dataclass(frozen=True)
class Speed:
    """All that `bench` finds by default."""

    backend: str
    core: str
    clock_mhz: float
    memory_latency_cycles: int | None
    work: list[Work]
    published: dict[str, str]
    software: list[Peer]
    host: list[HostCost]
    scaling: list[Scaling]
    starts: list[Start]


def measure_speed(open_device: Callable[[], Device]) -> Speed:
    """Run the benchmark."""
    with open_device() as device:
        core = hardware_of(device)
        assert device.clock_mhz is not None
        with progress(f"Measuring the {core.name} core on {device.backend}"):
            work = list(measure_work(device))
            peers = measure_peers()
            host = measure_host(device, next((p.sign for p in peers if p.name == PYCA), None))
            scaling = measure_scaling()
    latency = None if device.backend == "board" else MEMORY_LATENCY
    where = (device.backend, core.name, device.clock_mhz, latency)
    return Speed(*where, work, PUBLISHED, peers, host, scaling, measure_starts(open_device))


def describe(speed: Speed) -> Iterator[str]:
    """Give the lines that report it."""
    yield f"The {speed.core} core on {speed.backend}, at {speed.clock_mhz:.1f} MHz."
    if speed.memory_latency_cycles is not None:
        yield "Cycles are simulated. Times and rates are estimates: cycles at the estimated clock."
        yield f"Batches include DMA, at a memory latency of {speed.memory_latency_cycles} cycles."
    yield from table(
        ("Work", "cycles", "speed", "target", "", "multiplier busy", "cycles / passes"),
        [_work_row(work, speed.core) for work in speed.work],
    )
    yield "\nPublished, from vendor tools or boards:"
    yield from (f"  {name}: {figure}" for name, figure in speed.published.items())
    yield from table(
        ("P-256 on this host, us", "multiply", "sign", "verify"),
        [
            (p.name, *(f"{us:,.1f}" for us in (p.multiply, p.sign, p.verify)))
            for p in speed.software
        ],
    )
    if len(speed.software) < 2:
        yield "  (install the `bench` extra to time pyca/cryptography and python-ecdsa)"
    if speed.host:
        yield from table(
            (f"Host CPU, batch of {BATCH}", "us each", f"of {PYCA}'s"),
            [_host_row(cost) for cost in speed.host],
        )
    yield from table(
        ("Host alone, results replayed", "jobs", "us each", "extra kB"),
        [
            (row.name, f"{row.jobs:,}", f"{row.microseconds:.2f}", f"{row.extra_kilobytes:,.0f}")
            for row in speed.scaling
        ],
    )
    yield from table(
        ("In a new process", "seconds", "bus calls", "cycles with loading", "peak MB"),
        [_start_row(start) for start in speed.starts],
    )


def _verdict(value: float | None, target: float | None) -> str:
    return "" if value is None or target is None else "met" if value <= target else "MISSED"


def _work_row(work: Work, core: str) -> Sequence[str]:
    def speed(microseconds: float | None) -> str:
        if microseconds is None:
            return ""
        return f"{microseconds:,.1f} us" if work.jobs == 1 else f"{1e6 / microseconds:,.0f}/s"

    return (
        f"{work.curve} {work.name}"
        + (f", {work.jobs}" if work.jobs > 1 else "")
        + (f" on {work.core}" if work.core != core else ""),
        f"{work.cycles:,}",
        speed(work.microseconds),
        speed(work.target_microseconds),
        _verdict(work.microseconds, work.target_microseconds),
        f"{work.multiplier_occupancy:.0%}",
        f"{work.cycles / work.multiplier_passes:.1f}",
    )


def _host_row(cost: HostCost) -> Sequence[str]:
    share = "" if cost.share_of_pyca is None else f"{cost.share_of_pyca:.3f}"
    return cost.name, f"{cost.microseconds:.2f}", share


def _start_row(start: Start) -> Sequence[str]:
    optional = ("" if n is None else f"{n:,.0f}" for n in (start.bus_cycles, start.peak_megabytes))
    return start.name, f"{start.seconds:.3f}", str(start.bus_calls), *optional

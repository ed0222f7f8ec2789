"""What the first signature costs: in a new process, and after a change of curve."""

import multiprocessing
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from pynq_driver.device import Device

_STEPS = {
    "first P-256 signature, with connect": "P-256",
    "next P-256 signature": "P-256",
    "first P-384 signature": "P-384",
    "back to P-256": "P-256",
}


@dataclass(frozen=True)
class Start:
    """The cost of one of a new process's first signatures."""

    name: str
    seconds: float
    """On this host's wall clock, with the simulator if there is one."""
    bus_calls: int
    bus_cycles: int | None
    """Every simulated cycle, loading included."""
    peak_megabytes: float | None


def measure_starts(open_device: Callable[[], Device]) -> list[Start]:
    """Time the first signatures, and changes of curve.

    In a process of its own, so that nothing is compiled or loaded yet.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, open_device).result()


def _measure(open_device: Callable[[], Device]) -> list[Start]:
    starts, began, cycle = [], time.perf_counter(), 0
    with open_device() as device:
        coprocessor = device._supervisor.coprocessor
        simulator = getattr(coprocessor and coprocessor.bus, "simulator", None)
        for name, curve in _STEPS.items():
            device.generate_key(curve).sign(b"")
            assert device.last_run is not None
            seconds, cycles = time.perf_counter() - began, simulator and simulator.cycle - cycle
            starts.append(
                Start(name, seconds, device.last_run.bus_calls, cycles, _peak_megabytes())
            )
            began, cycle = time.perf_counter(), cycle + (cycles or 0)
    return starts


def _peak_megabytes() -> float | None:
    if sys.platform != "linux":
        return None
    # Unlike getrusage, this leaves out the peak of the process that started this one.
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1000

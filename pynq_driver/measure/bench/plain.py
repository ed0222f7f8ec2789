"""The benchmark of a core that has no targets: single calls on one curve."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

from pynq_driver.crypto.curves.served import usual_curve
from pynq_driver.device import Device, connect
from pynq_driver.errors import HardwareError
from pynq_driver.measure.bench.text import table
from pynq_driver.measure.bench.work import hardware_of


@dataclass(frozen=True)
class Call:
    """The cost of one call."""

    name: str
    curve: str
    cycles: int
    microseconds: float
    in_software: tuple[str, ...]


@dataclass(frozen=True)
class Calls:
    """The costs of the usual calls on one core."""

    backend: str
    core: str
    clock_mhz: float | None
    work: list[Call]


def measure_calls(device: Device) -> Calls:
    """One seeded key each. Every result is checked in software."""
    core = hardware_of(device)
    curve, draw, calls = usual_curve(core), random.Random(0), []
    d, k = (draw.randrange(1, curve.order) for _ in range(2))

    def note(name: str, right: bool) -> None:
        run = device.last_run
        assert run is not None and run.cycles
        if not right:
            raise HardwareError(f"{name} on {curve.name} gave a wrong result")
        calls.append(
            Call(name, curve.name, run.cycles, run.breakdown.compute * 1e6, run.in_software)
        )

    with connect("software") as software:
        key, twin = device.private_key(curve, d), software.private_key(curve, d)
        point = twin.public_key().point
        note("multiply", device.multiply(curve, k, point) == software.multiply(curve, k, point))
        signature = key.sign(b"")
        note("sign", all(twin.public_key().verify_many([signature], [b""])))
        note("verify", all(device.verify_many(curve, [point], [signature], [b""])))
    return Calls(device.backend, core.name, device.clock_mhz, calls)


def describe(calls: Calls) -> Iterator[str]:
    """Give the lines that report the calls."""
    yield (
        f"The {calls.core} core on {calls.backend}. "
        f"Times are cycles at {calls.clock_mhz:.1f} MHz: off the board, an estimate."
    )
    rows = [
        (f"{c.curve} {c.name}", f"{c.cycles:,}", f"{c.microseconds:,.1f}", ", ".join(c.in_software))
        for c in calls.work
    ]
    yield from table(("Work", "cycles", "us", "on the host"), rows)

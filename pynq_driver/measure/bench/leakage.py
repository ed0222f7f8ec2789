"""A fixed-against-random t-test on simulated switching activity. It says nothing of real power."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pynq_driver import programs
from pynq_driver.curves import Curve
from pynq_driver.device import Device, connect
from pynq_driver.keys.blinding import secret_step
from pynq_driver.measure.bench.text import table
from pynq_driver.supervisor.faults import check_status

THRESHOLD = 4.5
EXPERIMENTS = {
    "sign, key fixed": (programs.sign, "d", "kz"),
    "sign, key and nonce fixed": (programs.sign, "dk", "z"),
    "exchange, key fixed": (programs.exchange, "d", "P"),
    "exchange, key and peer fixed": (programs.exchange, "dP", ""),
}
"""A routine, the inputs that one class holds fixed, and those that are random in both."""


@dataclass(frozen=True)
class Leakage:
    experiment: str
    blinding: bool
    traces: int
    """In each class."""
    cycles: int
    largest_t: float
    leaking_cycles: int
    """Those whose t lies beyond the threshold."""


def welch_t(first: Any, second: Any) -> Any:
    """For each column. Two constants that differ give infinity."""
    difference = first.mean(axis=0) - second.mean(axis=0)
    spread = np.sqrt(sum(rows.var(axis=0, ddof=1) / len(rows) for rows in (first, second)))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(difference == 0, 0, difference / spread)


def measure_leakage(device: Device, curve: Curve, experiment: str, traces: int) -> Leakage:
    """`device` counts activity. The two classes are taken in a random order."""
    from tqdm import tqdm

    factory, held, varied = EXPERIMENTS[experiment]
    supervisor, draw, software = device._supervisor, random.Random(0), connect("software")
    step = secret_step(supervisor, factory, curve)

    def drawn(names: str) -> Iterator[int]:
        for name in names:
            scalar = draw.randrange(1, curve.order)
            point = name == "P" and software.private_key(curve, scalar).public_key().point
            yield from point or [scalar]

    def trace(*inputs: int) -> Any:
        with device.activity() as activity, supervisor.call():
            check_status(step.run(supervisor, *inputs).faults & ~programs.Fault.ZERO_SIGNATURE)
        return activity.trace

    fixed, order = list(drawn(held)), draw.sample([0, 1] * traces, 2 * traces)
    trace(*drawn(held + varied))  # loads the program
    classes: tuple[list[Any], ...] = [], []
    for chosen in tqdm(order, experiment, leave=False, disable=None):
        classes[chosen].append(trace(*(drawn(held) if chosen else fixed), *drawn(varied)))
    t = np.abs(welch_t(*map(np.array, classes)))
    return Leakage(
        experiment, supervisor.blinding, traces, len(t), float(t.max()), int((t > THRESHOLD).sum())
    )


def describe(rows: list[Leakage]) -> Iterator[str]:
    yield f"Welch's t on simulated bit changes, with {rows[0].traces} traces in each class."
    yield "This is no measurement of power."
    yield from table(
        ("Experiment", "blinding", "cycles", "largest |t|", f"cycles above {THRESHOLD}"),
        [
            (
                row.experiment,
                "on" if row.blinding else "off",
                f"{row.cycles:,}",
                f"{row.largest_t:.1f}",
                f"{row.leaking_cycles:,}",
            )
            for row in rows
        ],
    )

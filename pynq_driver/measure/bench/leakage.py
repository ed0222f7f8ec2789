"""A fixed-against-random t-test on simulated switching activity. It says nothing of real power."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas.faults import Fault, fault_error
from pynq_driver.crypto.formulas.formula import value_bits
from pynq_driver.crypto.schemes.blinding import secret_stage
from pynq_driver.crypto.schemes.ecdh.routines import exchange
from pynq_driver.crypto.schemes.families import curve_family
from pynq_driver.device import Device, connect
from pynq_driver.measure.bench.text import table

THRESHOLD = 4.5
EXPERIMENTS = {
    "sign, key fixed": ("d", "kz"),
    "sign, key and nonce fixed": ("dk", "z"),
    "exchange, key fixed": ("d", "P"),
    "exchange, key and peer fixed": ("dP", ""),
}
"""The inputs that one class holds fixed, and those that are random in both."""
SETTINGS = {False: "off", None: "masks", True: "shares"}
"""The values of `blinding`, and what each gives."""


@dataclass(frozen=True)
class Leakage:
    """The result of one t-test."""

    experiment: str
    blinding: bool | None
    traces: int
    """In each class."""
    cycles: int
    largest_t: float
    leaking_cycles: int
    """Those whose t lies beyond the threshold."""


def welch_t(first: Any, second: Any) -> Any:
    """Compute Welch's t between two sets of traces.

    For each column. Two constants that differ give infinity.
    """
    difference = first.mean(axis=0) - second.mean(axis=0)
    spread = np.sqrt(sum(rows.var(axis=0, ddof=1) / len(rows) for rows in (first, second)))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(difference == 0, 0, difference / spread)


def measure_leakage(device: Device, curve: Curve, experiment: str, traces: int) -> Leakage:
    """`device` counts activity. The two classes are taken in a random order."""
    from tqdm import tqdm

    held, varied = EXPERIMENTS[experiment]
    formula = exchange if "P" in held + varied else curve_family(curve).signature.sign
    runner, draw, software = device._runner, random.Random(0), connect("software")

    def drawn(names: str) -> Iterator[int]:
        for name in names:
            scalar = draw.randrange(1, curve.order)
            point = name == "P" and software.private_key(curve, scalar).public_key().point
            yield from point or [scalar]

    def trace(*inputs: int) -> Any:
        stage = secret_stage(runner, formula, curve, inputs, [], 0, 1 << value_bits(curve))
        routine, job = stage.jobs()
        with device.activity() as activity, runner.supervisor.call() as tally:
            _, faults = stage.outputs(runner.supervisor.run_job(routine, job, tally))
        if status := faults.get(0, 0) & ~Fault.ZERO_SIGNATURE:
            raise fault_error(status)
        return activity.trace

    fixed, order = list(drawn(held)), draw.sample([0, 1] * traces, 2 * traces)
    trace(*drawn(held + varied))  # loads the program
    classes: tuple[list[Any], ...] = [], []
    for chosen in tqdm(order, experiment, leave=False, disable=None):
        classes[chosen].append(trace(*(drawn(held) if chosen else fixed), *drawn(varied)))
    t = np.abs(welch_t(*map(np.array, classes)))
    blinding = None if runner.masks and not runner.blinding else runner.blinding
    return Leakage(experiment, blinding, traces, len(t), float(t.max()), int((t > THRESHOLD).sum()))


def describe(rows: list[Leakage]) -> Iterator[str]:
    """Give the lines that report the t-tests."""
    yield f"Welch's t on simulated bit changes, with {rows[0].traces} traces in each class."
    yield "This is no measurement of power."
    yield from table(
        ("Experiment", "blinding", "cycles", "largest |t|", f"cycles above {THRESHOLD}"),
        [
            (
                row.experiment,
                SETTINGS[row.blinding],
                f"{row.cycles:,}",
                f"{row.largest_t:.1f}",
                f"{row.leaking_cycles:,}",
            )
            for row in rows
        ],
    )

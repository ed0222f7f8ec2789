"""Nguyen's figures beside ours. The paper does not state its m, so only ratios compare."""

import operator
import random
from collections.abc import Iterator
from contextlib import closing
from statistics import mean
from typing import Any

from hw.spec.cores.binary import BINARY, binary
from hw.spec.unit import READ_CYCLES
from pynq_driver.crypto.curves import Curve, get_curve
from pynq_driver.device import Device, connect
from pynq_driver.device.selection import open_supervisor
from pynq_driver.engine.compiler.language import Element
from pynq_driver.engine.supervisor.run import Run
from pynq_driver.measure.reproduce.table import Cell, Effort, Table
from pynq_driver.measure.reproduce.timing import step_cycles
from pynq_driver.papers.nguyen.unrolled import multiply_unrolled

_ONE_SET, _BY_BYTES = binary(sets=1), binary(digit_bits=8)
_FIELDS = ("B-163", "B-233", "B-283", "B-409", "B-571")
_CURVES = ("K-163", "B-163", "B-233", "B-571")
_INVERSIONS_A_SAMPLE = 8

_ONE_AND_TWO_CHIPS_US = {"0HM": (4565, 3154), "0HL, iterative": (6794, 3544)}
"""The time spent computing in the FPGAs."""
_ONE_AND_TWO_CHIPS_PERCENT = {"LUTs": (23, 26), "flip-flops": (36, 42)}
"""For 0HM."""
_ON_ONE_SET: tuple[tuple[str, dict[str, Any], str, float | None], ...] = (
    ("a job for each field operation", {"partition": "field"}, "", None),
    ("a job for each point operation", {"partition": "point"}, "HML, one chip", 0.31),
    ("a loop of field operations", {"shape": "loop"}, "0HL iterative, one chip", 4.33),
    ("a loop that calls point operations", {"shape": "loop-calls"}, "0HM, one chip", 6.29),
)
"""Our hand-over with its options, and the paper's scheme with its speed-up over software."""


def tables(effort: Effort) -> Iterator[Table]:
    """Make the paper's tables, with our figures beside its own."""
    yield _field_operations(effort)
    yield _sets_of_units(effort)
    yield _partitions(effort)
    if effort.synthesis:
        yield _area()


def _invert(x: Element, _: Element) -> Element:
    return x.inverse()


def _field_operations(effort: Effort) -> Table:
    rows: list[list[Cell]] = []
    draw, inversions = random.Random(0), _INVERSIONS_A_SAMPLE * effort.samples
    with (
        closing(open_supervisor(effort.backend, BINARY, None)) as serial,
        closing(open_supervisor(effort.backend, _BY_BYTES, None)) as by_bytes,
    ):
        for p in (get_curve(name).p for name in _FIELDS):
            m = p.bit_length() - 1
            products = [
                step_cycles(supervisor, p, operator.mul, 3, 5) - READ_CYCLES
                for supervisor in (serial, by_bytes)
            ]
            inversion = mean(
                step_cycles(serial, p, _invert, draw.getrandbits(m), 1) for _ in range(inversions)
            )
            rows.append([m, m + 1, *products, "3 to 4", inversion / m])
    return Table(
        "Nguyen: cycles in the units",
        ["m", "Multiply, paper", "Ours", "8-bit digits", "Invert / m, paper", "Ours"],
        rows,
        f"Simulated in a program. A product leaves out the {READ_CYCLES} cycles that read its "
        f"operands. An inversion is the mean of {inversions}, from its operand to its result.",
    )


def _sets_of_units(effort: Effort) -> Table:
    columns = []
    for core in (_ONE_SET, BINARY, _BY_BYTES):
        with connect(effort.backend, core) as device:
            columns.append([_mean_cycles(device, name, effort.samples) for name in _CURVES])
    rows: list[list[Cell]] = [
        [f"{name}, cycles", one, two, one / two, by_bytes]
        for name, one, two, by_bytes in zip(_CURVES, *columns, strict=True)
    ]
    rows += [
        [f"Paper's {scheme}, us", one, two, one / two, None]
        for scheme, (one, two) in _ONE_AND_TWO_CHIPS_US.items()
    ]
    return Table(
        "Nguyen: kP with one set of units and with two",
        ["", "One set", "Two sets", "Speed-up", "Two, 8-bit digits"],
        rows,
        f"Ours are simulated, as means over {effort.samples} k. The paper has a chip for each set.",
    )


def _mean_cycles(device: Device, name: str, samples: int) -> int:
    return round(mean(_multiply(device, name, seed).cycles or 0 for seed in range(samples)))


def _scalar(curve: Curve, seed: int) -> int:
    return random.Random(seed).randrange(curve.order)


def _multiply(device: Device, name: str, seed: int, **options: Any) -> Run:
    curve = get_curve(name)
    device.multiply(curve, _scalar(curve, seed), curve.generator, **options)
    assert device.last_run is not None
    return device.last_run


def _partitions(effort: Effort) -> Table:
    rows: list[list[Cell]] = []

    def add(hand_over: str, sets: int, run: Run | None, scheme: str, speed_up: Cell) -> None:
        assert run is not None
        rows.append([hand_over, sets, run.cycles, run.bus_calls, scheme, speed_up])

    curve = get_curve("B-163")
    with connect(effort.backend, _ONE_SET) as device:
        for hand_over, options, scheme, speed_up in _ON_ONE_SET:
            run = _multiply(device, curve.name, 0, method="binary-rl", **options)
            add(hand_over, 1, run, scheme, speed_up)
    with closing(open_supervisor(effort.backend, BINARY, None)) as supervisor:
        multiply_unrolled(supervisor, curve, _scalar(curve, 0), curve.generator)
        add("a row of field operations", 2, supervisor.last_run, "0HL unrolled, two chips", 8.59)
    with connect(effort.backend, BINARY) as device:
        add("a compiled program", 2, _multiply(device, curve.name, 0), "00H, in VHDL", 9.27)
    return Table(
        "Nguyen: where the host hands kP over",
        ["Ours", "Sets", "Core cycles", "Bus calls", "Paper's scheme", "Its speed-up"],
        rows,
        "One scalar on B-163, simulated, with the loading of programs. The paper's speed-up is "
        "over software. With two sets, a bit's addition and doubling run at once. Our last row "
        "is a program on the same processor, where the paper's is a state machine.",
    )


def _area() -> Table:
    from overlay.report import report

    one, two = report(_ONE_SET), report(BINARY)
    ours = {"LUTs": (one.luts, two.luts), "flip-flops": (one.flip_flops, two.flip_flops)}
    rows: list[list[Cell]] = [
        [name, *ours[name], ours[name][1] / ours[name][0], after / before]
        for name, (before, after) in _ONE_AND_TWO_CHIPS_PERCENT.items()
    ]
    rows += [
        ["DSPs", one.dsps, two.dsps, None, None],
        ["BRAM36", one.brams, two.brams, None, None],
        ["clock, MHz", one.clock_mhz, two.clock_mhz, None, None],
    ]
    return Table(
        "Nguyen: area and clock, for any m up to 571",
        ["", "One set", "Two sets", "Ratio", "Paper's 0HM"],
        rows,
        "Estimated with Yosys for the XC7Z020.",
    )

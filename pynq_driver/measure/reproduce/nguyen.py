"""Nguyen's figures beside ours. The paper does not state its m, so only ratios compare."""

import operator
import random
from collections.abc import Iterator
from contextlib import closing
from statistics import mean
from typing import Any

from hw.spec.cores.binary import BINARY, binary
from hw.spec.unit import READ_CYCLES
from pynq_driver.compiler.language import Element
from pynq_driver.curves import get_curve
from pynq_driver.device import Device, connect
from pynq_driver.device.selection import open_supervisor
from pynq_driver.measure.reproduce.table import Cell, Effort, Table
from pynq_driver.measure.reproduce.timing import step_cycles
from pynq_driver.supervisor import Run

_ONE_SET, _BY_BYTES = binary(sets=1), binary(digit_bits=8)
_FIELDS = ("B-163", "B-233", "B-283", "B-409", "B-571")
_CURVES = ("K-163", "B-163", "B-233", "B-571")
_INVERSIONS_A_SAMPLE = 8

_ONE_AND_TWO_CHIPS_US = {"0HM": (4565, 3154), "0HL, iterative": (6794, 3544)}
"""The time spent computing in the FPGAs."""
_ONE_AND_TWO_CHIPS_PERCENT = {"LUTs": (23, 26), "flip-flops": (36, 42)}
"""For 0HM."""
_HAND_OVERS: dict[str, dict[str, Any]] = {
    "a job for each field operation": {"method": "binary-rl", "partition": "field"},
    "a job for each point operation": {"method": "binary-rl", "partition": "point"},
    "a loop with field operations inside": {"method": "binary-rl", "shape": "loop"},
    "every field operation in a row": {"method": "binary-rl", "shape": "unrolled"},
    "a loop that calls point operations": {"method": "binary-rl", "shape": "loop-calls"},
    "a compiled program that adds and doubles at once": {},
}
_FIELD, _POINT, _LOOP, _UNROLLED, _CALLS, _COMPILED = _HAND_OVERS
_SCHEMES = (
    (_FIELD, 1, "", None),
    (_POINT, 1, "HML, one chip", 0.31),
    (_LOOP, 1, "0HL iterative, one chip", 4.33),
    (_LOOP, 2, "0HL iterative, two chips", 7.93),
    (_UNROLLED, 2, "0HL unrolled, two chips", 8.59),
    (_CALLS, 1, "0HM, one chip", 6.29),
    (_CALLS, 2, "0HM, two chips", 8.82),
    (_COMPILED, 2, "00H, one chip, in VHDL", 9.27),
)
"""Our hand-over and sets of units, beside the paper's scheme and its speed-up over software."""


def tables(effort: Effort) -> Iterator[Table]:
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


def _multiply(device: Device, name: str, seed: int, **options: Any) -> Run:
    curve = get_curve(name)
    device.multiply(curve, random.Random(seed).randrange(curve.order), curve.generator, **options)
    assert device.last_run is not None
    return device.last_run


def _partitions(effort: Effort) -> Table:
    rows: list[list[Cell]] = []
    for hand_over, sets, scheme, speed_up in _SCHEMES:
        with connect(effort.backend, BINARY if sets == 2 else _ONE_SET) as device:
            run = _multiply(device, "B-163", 0, **_HAND_OVERS[hand_over])
        rows.append([hand_over, sets, run.cycles, run.bus_calls, scheme, speed_up])
    return Table(
        "Nguyen: where the host hands kP over",
        ["Ours", "Sets", "Core cycles", "Bus calls", "Paper's scheme", "Its speed-up"],
        rows,
        "One scalar on B-163, simulated, with the loading of programs. The paper's speed-up is "
        "over software. Only our last row adds and doubles at once, as the paper's two chips do.",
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

"""Nguyen's figures beside ours. The paper does not state its m, so only ratios compare."""

import random
from collections.abc import Iterator
from statistics import mean
from typing import Any

from hw.spec.core import Core
from hw.spec.cores.binary import BINARY, binary
from hw.spec.isa import Op
from hw.spec.unit import Behaviour, Modulus
from pynq_driver.curves import get_curve
from pynq_driver.device import Device, connect
from pynq_driver.measure.reproduce.table import Cell, Effort, Table
from pynq_driver.supervisor import Run

_ONE_SET, _BY_BYTES = binary(sets=1), binary(digit_bits=8)
_FIELDS = ("B-163", "B-233", "B-283", "B-409", "B-571")
_CURVES = ("K-163", "B-163", "B-233", "B-571")
_INVERSIONS = 200

_ONE_AND_TWO_CHIPS_US = {"0HM": (4565, 3154), "0HL": (6794, 3544)}
"""The time spent computing in the FPGAs."""
_ONE_AND_TWO_CHIPS_PERCENT = {"LUTs": (23, 26), "flip-flops": (36, 42)}
"""For 0HM."""
_PARTITIONS: tuple[tuple[str, str, float, dict[str, Any]], ...] = (
    ("", "a job for each field operation", 0, {"method": "binary-rl", "partition": "field"}),
    ("HML", "a job for each point operation", 0.31, {"method": "binary-rl", "partition": "point"}),
    ("0HM, one chip", "one job that calls point operations", 6.29, {"method": "binary-rl"}),
    ("00H", "one job, adding and doubling at once", 9.27, {}),
)


def tables(effort: Effort) -> Iterator[Table]:
    yield _field_operations()
    yield _sets_of_units(effort)
    yield _partitions(effort)
    if effort.synthesis:
        yield _area()


def _field_operations() -> Table:
    def behaviour(core: Core, op: Op, p: int) -> Behaviour:
        found = core.behaviour(op, core.setups(Modulus(p, core.width)))
        assert found is not None
        return found

    rows: list[list[Cell]] = []
    draw = random.Random(0)
    for p in (get_curve(name).p for name in _FIELDS):
        m, duration = p.bit_length() - 1, behaviour(BINARY, Op.INVERT, p).duration
        assert duration is not None
        products = [len(behaviour(core, Op.MUL, p).occupies) for core in (BINARY, _BY_BYTES)]
        inversion = mean(duration(draw.getrandbits(m)) for _ in range(_INVERSIONS))
        rows.append([m, m + 1, *products, "3 to 4", inversion / m])
    return Table(
        "Nguyen: cycles in the units",
        ["m", "Multiply, paper", "Ours", "8-bit digits", "Invert / m, paper", "Ours"],
        rows,
        f"As the units declare, and the tests hold the RTL to. Means of {_INVERSIONS} inversions.",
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
    with connect(effort.backend, BINARY) as device:
        for scheme, cut, speed_up, options in _PARTITIONS:
            run = _multiply(device, "B-163", 0, **options)
            rows.append([cut, run.cycles, run.bus_calls, scheme, speed_up or None])
    return Table(
        "Nguyen: where the host hands kP over",
        ["Ours", "Core cycles", "Bus calls", "Paper's scheme", "Its speed-up over software"],
        rows,
        "One scalar on B-163, simulated, with the loading of programs.",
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

"""Daly's cycles, area and clock, beside the `divider` core's."""

import random
from collections.abc import Iterator
from contextlib import closing
from statistics import mean

from hw.spec.cores.divider import DIVIDER, divider
from hw.spec.isa import Op
from overlay.report import report_unit
from pynq_driver.crypto.curves.number_theory import largest_prime
from pynq_driver.device.selection import open_supervisor
from pynq_driver.engine.compiler.language import Element
from pynq_driver.measure.reproduce.table import Cell, Effort, Table
from pynq_driver.measure.reproduce.timing import step_cycles

_VIRTEX_II = {
    32: ((551, 103.39), (709, 91.62)),
    64: ((1102, 86.45), (1398, 80.35)),
    128: ((2003, 58.01), (2622, 61.38)),
    256: ((4163, 35.84), (5268, 50.68)),
}
"""Table 18.2: for each width, the slices and MHz of the basic and the carry-select divider."""
_ZERO_DIVISOR_CYCLES = 1
"""The divider's own, so all else that such a division takes is the program's."""


def tables(effort: Effort) -> Iterator[Table]:
    """Make the paper's tables, with our figures beside its own."""
    yield _cycles(effort)
    if effort.synthesis:
        yield _two_dividers()


def _direct(x: Element, y: Element) -> Element:
    return y / x


def _through_inverse(x: Element, y: Element) -> Element:
    return y * x.inverse()


def _cycles(effort: Effort) -> Table:
    rows, draw = [], random.Random(0).randrange
    with closing(open_supervisor(effort.backend, DIVIDER, None)) as supervisor:
        for bits in _VIRTEX_II:
            p = largest_prime(bits)
            pairs = [(draw(1, p), draw(1, p)) for _ in range(effort.samples)]
            direct, indirect = (
                mean(step_cycles(supervisor, p, step, *pair) for pair in pairs)
                for step in (_direct, _through_inverse)
            )
            around = step_cycles(supervisor, p, _direct, 0, 1) - _ZERO_DIVISOR_CYCLES
            longest = step_cycles(supervisor, p, _direct, 1 << bits - 1, 1) - around
            means = map(round, (direct - around, direct, indirect))
            rows.append((bits, 2 * (bits - 1), longest, *means, 2.0, round(indirect / direct, 2)))
    return Table(
        "Daly: cycles of a division, and of inverting and then multiplying",
        (
            "bits",
            "paper, at most",
            "divider, x = 2^(m-1)",
            "divider, mean",
            "y / x",
            "y * (1 / x)",
            "paper's ratio",
            "our ratio",
        ),
        rows,
        f"Simulated. The means are over the same {effort.samples} random pairs. The two formulas "
        "are timed in a program, and the divider's own cycles leave out what the program adds. "
        "Both formulas use this divider; the paper's inverter is a slower one.",
    )


def _two_dividers() -> Table:
    def gain(basic: float, selecting: float) -> str:
        return f"{round(100 * (selecting / basic - 1)):+}%"

    rows: list[tuple[Cell, ...]] = []
    for bits, ((slices, mhz), (more_slices, more_mhz)) in _VIRTEX_II.items():
        cores = [divider(bits, carry_select=option) for option in (False, True)]
        basic, selecting = (
            report_unit(core.units[core.unit_index(Op.DIVIDE)], core) for core in cores
        )
        rows += [
            (bits, "basic", slices, basic.luts, mhz, round(basic.clock_mhz, 1), basic.arrival_ps),
            (
                bits,
                "carry-select",
                more_slices,
                selecting.luts,
                more_mhz,
                round(selecting.clock_mhz, 1),
                selecting.arrival_ps,
            ),
            (
                bits,
                "change",
                gain(slices, more_slices),
                gain(basic.luts, selecting.luts),
                gain(mhz, more_mhz),
                gain(basic.clock_mhz, selecting.clock_mhz),
                gain(basic.arrival_ps, selecting.arrival_ps),
            ),
        ]
    return Table(
        "Daly, Table 18.2: the basic and the carry-select divider",
        ("bits", "form", "paper, slices", "LUTs", "paper, MHz", "MHz", "period, ps"),
        rows,
        "Ours are estimates without placement, so they cannot show a carry that crosses columns.",
    )

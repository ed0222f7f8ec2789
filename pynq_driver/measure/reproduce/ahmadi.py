"""Ahmadi's cycles, energy ratios and area, beside the `lowpower` core's."""

import random
from collections.abc import Iterator
from contextlib import closing
from statistics import mean
from typing import NamedTuple

from hw.spec.core import Core
from hw.spec.cores.lowpower import lowpower
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.curves.number_theory import is_odd_prime
from pynq_driver.device.selection import open_supervisor
from pynq_driver.engine.supervisor.activity import measure
from pynq_driver.measure.reproduce.table import Effort, Table
from pynq_driver.papers.ahmadi.program import Defence, multiply_in_field

PUBLISHED_CYCLES = {
    ("fermat", 168): 9_800_000,
    ("fermat", 192): 15_500_000,
    ("fermat", 224): 25_500_000,
    ("montgomery", 168): 400_000,
    ("montgomery", 192): 525_000,
    ("montgomery", 224): 725_000,
}
_BITS = 192
"""The size at which the paper compares its options."""
_ACTIVITY_SCALAR = 0xB4D2_9A63
"""Half its bits are set. Each bit costs the same in a longer one, which takes minutes to watch."""


class Problem(NamedTuple):
    """A curve, a scalar and a point to multiply."""

    p: int
    a: int
    k: int
    point: Point


class _Variant(NamedTuple):
    name: str
    core: Core
    defence: Defence
    paper_on_time: str | None
    paper_on_energy: str
    """The paper's own words and figures. It gives no table of these ratios."""


_PLAIN = lowpower(_BITS)
_FERMAT = lowpower(_BITS, inverse="fermat")
_RADIX_4 = lowpower(_BITS, digit_bits=2)
_VARIANTS = (
    _Variant("Fermat inverse", _FERMAT, Defence.NONE, "29.6 times", "19.88 times"),
    _Variant("radix 4", _RADIX_4, Defence.NONE, "23% less", "9% less"),
    _Variant(
        "no enables", lowpower(_BITS, enables=False), Defence.NONE, None, "gating saves 35.2% power"
    ),
    _Variant("unified add and double", _PLAIN, Defence.UNIFIED, "3.6% more", "3.6% more"),
    _Variant("always double and add", _PLAIN, Defence.ALWAYS_ADD, "25% more", "the same power"),
)


def tables(effort: Effort) -> Iterator[Table]:
    """Make the paper's tables, with our figures beside its own."""
    yield _cycles(effort)
    yield _times(effort)
    if effort.activity:
        yield _activity()
    if effort.synthesis:
        yield _area()


def problems(bits: int, count: int) -> list[Problem]:
    """Seeded primes of exactly this length, each with a random curve, point and scalar."""
    draw, found = random.Random(bits), list[Problem]()
    while len(found) < count:
        if is_odd_prime(p := draw.randrange(1 << bits - 1, 1 << bits)):
            a, k, x, y = (draw.randrange(1, p) for _ in range(4))
            found.append(Problem(p, a, k, (x, y)))
    return found


def mean_cycles(core: Core, effort: Effort, defence: Defence = Defence.NONE) -> float:
    """Give the mean cycles of a multiplication under one defence."""
    cycles = []
    with closing(open_supervisor(effort.backend, core, None)) as supervisor:
        for problem in problems(core.modulus_bits, effort.samples):
            multiply_in_field(supervisor, *problem, defence)
            cycles.append(supervisor.tally.cycles)
    return mean(cycles)


def _cycles(effort: Effort) -> Table:
    rows = []
    for inverse in ("fermat", "montgomery"):
        for bits in (168, 192, 224, 256):
            ours = mean_cycles(lowpower(bits, inverse=inverse), effort)
            published = PUBLISHED_CYCLES.get((inverse, bits))
            ratio = published and ours / published
            rows.append((inverse.title(), bits, published, round(ours), ratio))
    return Table(
        "Ahmadi, Table 4: cycles for kP",
        ("Inverse", "Bits", "Published, about", "lowpower", "Ratio"),
        rows,
        f"A sample is a seeded prime, curve and scalar. Each mean is over {effort.samples}.",
    )


def _times(effort: Effort) -> Table:
    plain = mean_cycles(_PLAIN, effort)
    return Table(
        f"Ahmadi's options: cycles for kP at {_BITS} bits, with the Montgomery inverse as 1",
        ("Option", "The paper on time", "lowpower"),
        [
            (each.name, each.paper_on_time, mean_cycles(each.core, effort, each.defence) / plain)
            for each in _VARIANTS
            if each.paper_on_time
        ],
    )


def _toggles(core: Core, defence: Defence) -> tuple[int, int]:
    """In the whole core, and in its arithmetic unit."""
    (problem,) = problems(_BITS, 1)
    with closing(open_supervisor("rtl", core, None, activity=True)) as supervisor:
        multiply_in_field(supervisor, *problem._replace(k=1), defence)  # loads the program
        with measure(supervisor) as activity:
            multiply_in_field(supervisor, *problem._replace(k=_ACTIVITY_SCALAR), defence)
    return activity.toggles, activity.by_part[core.units[0].role]


def _activity() -> Table:
    whole, unit = _toggles(_PLAIN, Defence.NONE)
    rows = []
    for each in _VARIANTS:
        toggles = _toggles(each.core, each.defence)
        rows.append((each.name, each.paper_on_energy, toggles[0] / whole, toggles[1] / unit))
    return Table(
        f"Ahmadi's options: energy at {_BITS} bits, with the Montgomery inverse as 1",
        ("Option", "The paper on energy", "Activity, core", "Activity, unit"),
        rows,
        "Activity is a stand-in for energy: the stored bits that change in simulation, during "
        f"one kP with a scalar of {_ACTIVITY_SCALAR.bit_length()} bits.",
    )


def _area() -> Table:
    from overlay.report import report_unit

    builds = (
        ("Fermat inverse", _FERMAT, "25,900", "over 18"),
        ("Montgomery inverse", _PLAIN, "30,200", "about 18.5"),
        ("radix 4", _RADIX_4, "10% more", None),
    )
    rows = []
    for name, core, gates, clock_mhz in builds:
        ours = report_unit(core.units[0], core)
        rows.append((name, gates, clock_mhz, ours.luts, ours.flip_flops, ours.dsps, ours.clock_mhz))
    return Table(
        f"Ahmadi, Tables 1 and 3: area and clock at {_BITS} bits",
        ("Build", "Published gates", "Published MHz", "LUTs", "Flip-flops", "DSPs", "MHz"),
        rows,
        "The paper's is a whole 0.13 um chip. Ours is the arithmetic unit alone, estimated.",
    )

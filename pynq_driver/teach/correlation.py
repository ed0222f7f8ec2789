"""The picture and the judges of the lesson on correlation."""

import random
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from pynq_driver.errors import InvalidArgument
from pynq_driver.teach.exercises import Wrong, call, exercise, expect, shown, type_slip, whole
from pynq_driver.teach.figure import BLUE, RED, Plot, drawing

_ORDER = 65183
_SMALL_ORDER, _DRAWS = 11, 5500
_MOST_DEVIATION = 0.35
"""From a value's fair count, of 500. That is 8 standard deviations: once in 10^13 checks."""


def plot_correlation(scores: Mapping[str, Any], across: str, *, mark: int | None = None) -> Plot:
    """Named rows of correlations, against what `across` names. `mark` is the true key's place."""
    rows = {name: np.asarray(row) for name, row in dict(scores).items()}
    if not rows or any(row.ndim != 1 or not row.size for row in rows.values()):
        raise InvalidArgument("this needs a row of correlations for each name")
    if mark is not None and not all(0 <= mark < len(row) for row in rows.values()):
        raise InvalidArgument("mark must be a place in each row")
    size = (8, 1.0 + 1.3 * len(rows))
    with drawing(f"the correlation for each {across}", len(rows), size=size, sharex=True) as plot:
        for axes, (name, row) in zip(plot.axes, rows.items(), strict=True):
            axes.plot(row, color=BLUE, linewidth=0.5)
            axes.set(title=name, ylabel="correlation", ylim=(-1.05, 1.15), xmargin=0.01)
            if mark is not None:
                axes.scatter([mark], [row[mark]], color=RED, zorder=3, label="the true key")
                axes.legend(loc="lower right", borderaxespad=0)
        plot.axes[-1].set_xlabel(across)
        plot.axes[-1].xaxis.set_major_formatter("{x:,.0f}")
    return plot


@exercise("10.1", "old ^ new has a 1 wherever the two differ, and .bit_count() counts the ones.")
def _hamming_distance(changed_bits: Any) -> None:
    for old, new in ((12, 10), (0, 255), (77, 77), (2**200, 2**200 - 1)):
        given = f"{shown(old)} and {shown(new)}"
        expect(call(changed_bits, old, new), (old ^ new).bit_count(), given)


@exercise(
    "10.2",
    "First total = held * pow(radix, -1, n). Then solve total = z + r * d for d, modulo n.",
)
def _key_from_a_register(key_from: Any) -> None:
    draw = random.Random(0).randrange
    for radix in (2**32, 2**264):
        d, z, r = (draw(1, _ORDER) for _ in range(3))
        held = (z + r * d) * radix % _ORDER
        given = (
            f"held = {held}, radix = 2**{radix.bit_length() - 1}, z = {z}, r = {r}, n = {_ORDER}"
        )
        expect(call(key_from, held, radix, z, r, _ORDER, given=given), d, given, modulus=_ORDER)


@exercise("10.3", "Draw first = random.randrange(n). The other share is (d - first) % n.")
def _sharing(shares: Any) -> None:
    n = _SMALL_ORDER
    for d in (1, 7):
        firsts = Counter[int]()
        for _ in range(_DRAWS):
            pair = call(shares, d, n)
            gives = f"For d = {d} and n = {n} it gives {shown(pair)}"
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise Wrong(f"{gives}, and it should give two shares.{type_slip(pair, ())}")
            first, second = (whole(each, "A share") for each in pair)
            if not (0 <= first < n and 0 <= second < n):
                raise Wrong(f"{gives}, and each must be reduced modulo n.")
            if (first + second) % n != d:
                raise Wrong(f"{gives}, which add up to {(first + second) % n} and not to {d}.")
            firsts[first] += 1
        if len(firsts) < n:
            raise Wrong(
                f"For d = {d}, the first share takes only {len(firsts)} of the {n} values, so "
                "the other share says something about d."
            )
        fair = _DRAWS / n
        share = max(firsts, key=lambda value: abs(firsts[value] - fair))
        if abs(firsts[share] - fair) > _MOST_DEVIATION * fair:
            raise Wrong(
                f"For d = {d}, the first share is {share} in {firsts[share] / _DRAWS:.0%} of the "
                f"draws. Each of the {n} values must be equally likely, or a share hints at d."
            )

"""Hu's point operations (Algorithm 7), cycle by cycle, on the Jacobian point (X, Y, Z).

A product starts every fifth cycle and can be read seven cycles later, so none takes its
neighbour's result. Each schedule ends with Y still two cycles away, which the next one allows for.
The table holds P, 3P, 5P and 7P in (x1, y1, z1) to (x7, y7, z7). The point to add is (x2, y2), and
k holds the scalar, and later its digits.
"""

from collections.abc import Iterable

LATE_CYCLES = 2

DOUBLING_CYCLES = 40
DOUBLING = (
    (0, "MUL t1, z, z"),
    (2, "ADD t5, y, y"),
    (5, "MUL t2, t5, t5"),  # 4 Y^2
    (7, "SUB t3, x, t1"),
    (8, "ADD t1, x, t1"),
    (10, "MUL t3, t3, t1"),
    (15, "MUL t4, t2, x"),  # S = 4 X Y^2
    (17, "ADD t1, t3, t3"),
    (19, "ADD t3, t1, t3"),  # M = 3 (X - Z^2) (X + Z^2)
    (20, "MUL t2, t2, t2"),
    (22, "ADD t1, t4, t4"),
    (25, "MSUB x, t3, t3, t1"),  # M^2 - 2 S
    (27, "HALVE t2, t2"),
    (30, "MUL z, t5, z"),
    (32, "SUB t1, t4, x"),
    (35, "MSUB y, t1, t3, t2"),  # (S - X) M - 8 Y^4
)

ADDITION_CYCLES = 55
ADDITION = (
    (0, "MUL t1, z, z"),
    (5, "MUL t2, y2, z"),
    (10, "MSUB t3, t1, x2, x"),  # H = x2 Z^2 - X
    (15, "MSUB t2, t1, t2, y"),  # R = y2 Z^3 - Y
    (20, "MUL t1, t3, t3"),
    (25, "MUL t5, t2, t2"),
    (30, "MUL t4, t1, t3"),
    (35, "MUL t1, t1, x"),  # V = X H^2
    (37, "SUB t5, t5, t4"),
    (40, "MUL t4, t4, y"),
    (42, "ADD x, t1, t1"),
    (44, "SUB x, t5, x"),  # R^2 - H^3 - 2 V
    (45, "MUL z, z, t3"),
    (46, "SUB t1, t1, x"),
    (50, "MSUB y, t1, t2, t4"),  # (V - X) R - Y H^3
)

LOOK_UP = (
    (1, "BITS low, k, step=1, offset=0"),
    (3, "BITS high, k, step=1, offset=1"),
    (4, "BITS negative, k, step=1, offset=2"),
    (9, "BITS nonzero, k, step=1, offset=3"),
    (10, "SELECT y2, y3, y1, low"),
    (11, "SELECT other_y, y7, y5, low"),
    (12, "SELECT x2, x3, x1, low"),
    (13, "SELECT other_x, x7, x5, low"),
    (14, "TEST nonzero"),
    (16, "SELECT y2, other_y, y2, high"),
    (18, "SELECT x2, other_x, x2, high"),
    (21, "SUB other_y, zero, y2"),
    (23, "SELECT y2, other_y, y2, negative"),
)
"""Tests this turn's digit and fetches its point, in cycles that a doubling leaves free."""

FIRST_POINT_CYCLES = 29
FIRST_POINT = (
    *LOOK_UP,
    (22, "MOVE x, x2"),
    (24, "MOVE z, z1"),
    (27, "MOVE y, y2"),
)


def at_cycles(cycles: int, operations: Iterable[tuple[int, str]]) -> str:
    """Write a schedule as assembly. What follows starts after `cycles`, landed or not."""
    bundles: dict[int, list[str]] = {0: []}
    for cycle, operation in sorted(operations):
        bundles.setdefault(cycle, []).append(operation)
    spans = zip(bundles, [*list(bundles)[1:], cycles], strict=True)
    return "\n".join(" | ".join([*bundles[at], f"DELAY {end - at - 1}"]) for at, end in spans)

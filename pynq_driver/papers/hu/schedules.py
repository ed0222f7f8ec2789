"""Hu's point operations (Algorithm 7), cycle by cycle, on the Jacobian point (X, Y, Z).

A product starts every fifth cycle and can be read seven cycles later, so none takes its
neighbour's result. Each schedule ends with Y still two cycles away, which the next one allows for.
"""

from hw.spec.isa import Op
from pynq_driver.papers.listing import bit, step

K, X1, Y1, Z1, X3, Y3, Z3, X5, Y5, Z5, X7, Y7, Z7 = range(13)
"""The scalar, later its digits, and the table of P, 3P, 5P and 7P."""
X, Y, Z, T1, T2, T3, T4, T5 = range(13, 21)
X2, Y2 = range(21, 23)
"""The affine point to add."""
ZERO, LOW, HIGH, NEGATIVE, NONZERO, OTHER_X, OTHER_Y = range(23, 30)

LATE_CYCLES = 2

DOUBLING_CYCLES = 40
DOUBLING = (
    (0, step(Op.MUL, T1, Z, Z)),
    (2, step(Op.ADD, T5, Y, Y)),
    (5, step(Op.MUL, T2, T5, T5)),  # 4 Y^2
    (7, step(Op.SUB, T3, X, T1)),
    (8, step(Op.ADD, T1, X, T1)),
    (10, step(Op.MUL, T3, T3, T1)),
    (15, step(Op.MUL, T4, T2, X)),  # S = 4 X Y^2
    (17, step(Op.ADD, T1, T3, T3)),
    (19, step(Op.ADD, T3, T1, T3)),  # M = 3 (X - Z^2) (X + Z^2)
    (20, step(Op.MUL, T2, T2, T2)),
    (22, step(Op.ADD, T1, T4, T4)),
    (25, step(Op.MSUB, X, T3, T3, T1)),  # M^2 - 2 S
    (27, step(Op.HALVE, T2, T2)),
    (30, step(Op.MUL, Z, T5, Z)),
    (32, step(Op.SUB, T1, T4, X)),
    (35, step(Op.MSUB, Y, T1, T3, T2)),  # (S - X) M - 8 Y^4
)

ADDITION_CYCLES = 55
ADDITION = (
    (0, step(Op.MUL, T1, Z, Z)),
    (5, step(Op.MUL, T2, Y2, Z)),
    (10, step(Op.MSUB, T3, T1, X2, X)),  # H = x2 Z^2 - X
    (15, step(Op.MSUB, T2, T1, T2, Y)),  # R = y2 Z^3 - Y
    (20, step(Op.MUL, T1, T3, T3)),
    (25, step(Op.MUL, T5, T2, T2)),
    (30, step(Op.MUL, T4, T1, T3)),
    (35, step(Op.MUL, T1, T1, X)),  # V = X H^2
    (37, step(Op.SUB, T5, T5, T4)),
    (40, step(Op.MUL, T4, T4, Y)),
    (42, step(Op.ADD, X, T1, T1)),
    (44, step(Op.SUB, X, T5, X)),  # R^2 - H^3 - 2 V
    (45, step(Op.MUL, Z, Z, T3)),
    (46, step(Op.SUB, T1, T1, X)),
    (50, step(Op.MSUB, Y, T1, T2, T4)),  # (V - X) R - Y H^3
)

NONZERO_BIT = 3
LOOK_UP = (
    (1, bit(LOW, K, 0)),
    (3, bit(HIGH, K, 1)),
    (4, bit(NEGATIVE, K, 2)),
    (9, bit(NONZERO, K, NONZERO_BIT)),
    (10, step(Op.SELECT, Y2, Y3, Y1, LOW)),
    (11, step(Op.SELECT, OTHER_Y, Y7, Y5, LOW)),
    (12, step(Op.SELECT, X2, X3, X1, LOW)),
    (13, step(Op.SELECT, OTHER_X, X7, X5, LOW)),
    (14, step(Op.TEST, NONZERO)),
    (16, step(Op.SELECT, Y2, OTHER_Y, Y2, HIGH)),
    (18, step(Op.SELECT, X2, OTHER_X, X2, HIGH)),
    (21, step(Op.SUB, OTHER_Y, ZERO, Y2)),
    (23, step(Op.SELECT, Y2, OTHER_Y, Y2, NEGATIVE)),
)
"""Tests this turn's digit and fetches its point, in cycles that a doubling leaves free."""

FIRST_POINT_CYCLES = 29
FIRST_POINT = (
    *LOOK_UP,
    (22, step(Op.MOVE, X, X2)),
    (24, step(Op.MOVE, Z, Z1)),
    (27, step(Op.MOVE, Y, Y2)),
)

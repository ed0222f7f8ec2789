"""python-ecdsa's plain affine arithmetic, on the curve that passes through a given point."""

from ecdsa.ellipticcurve import INFINITY, CurveFp, Point


def multiple(p, a, k, point):
    x, y = point
    base = Point(CurveFp(p, a, (y * y - x**3 - a * x) % p), x, y)
    total = INFINITY
    for digit in f"{k:b}":
        total += total
        if digit == "1":
            total += base
    return None if total == INFINITY else (int(total.x()), int(total.y()))

"""python-ecdsa as the judge of point arithmetic."""

from ecdsa.ellipticcurve import INFINITY, CurveFp, Point, PointJacobi


def _plain(point):
    return None if point == INFINITY else (int(point.x()), int(point.y()))


def product(curve, k, point):
    """For a curve of prime order."""
    theirs = PointJacobi(CurveFp(curve.p, curve.a, curve.b), *point, 1)
    return _plain(theirs * (k % curve.order))


def multiples(curve, point, count):
    """By repeated affine addition, which also serves points of even order."""
    base, found = Point(CurveFp(curve.p, curve.a, curve.b), *point), [INFINITY]
    while len(found) < count:
        found.append(found[-1] + base)
    return [_plain(each) for each in found]

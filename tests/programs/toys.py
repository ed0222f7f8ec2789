"""Small curves, with every point listed and added by the textbook rule."""

import pynq_driver as ecc

GF23 = ecc.Curve(p=23, a=1, b=4, generator=(4, 7), order=29)


def points_of(p, a, b):
    return [(x, y) for x in range(p) for y in range(p) if (x**3 + a * x + b - y * y) % p == 0]


def textbook_sum(p, a, first, second):
    if first is None or second is None:
        return first or second
    (x1, y1), (x2, y2) = first, second
    if x1 == x2 and (y1 + y2) % p == 0:
        return None
    rise, run = (3 * x1 * x1 + a, 2 * y1) if first == second else (y2 - y1, x2 - x1)
    slope = rise * pow(run, -1, p)
    x = (slope * slope - x1 - x2) % p
    return x, (slope * (x1 - x) - y1) % p


def multiples(p, a, point, count):
    found = [None]
    while len(found) < count:
        found.append(textbook_sum(p, a, found[-1], point))
    return found


def curves_over(p):
    """Each curve over GF(p) that has a point of odd prime order, with the largest such order."""
    for a in range(p):
        for b in range(p):
            if (4 * a**3 + 27 * b * b) % p == 0:
                continue
            points = points_of(p, a, b)
            orders = {
                multiples(p, a, point, len(points) + 2).index(None, 1): point for point in points
            }
            primes = [n for n in orders if n > 2 and all(n % d for d in range(2, n))]
            if primes:
                order = max(primes)
                cofactor = (len(points) + 1) // order
                yield ecc.Curve(
                    p=p, a=a, b=b, generator=orders[order], order=order, cofactor=cofactor
                )

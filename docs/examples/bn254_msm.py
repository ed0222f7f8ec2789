"""A multi-scalar multiplication on BN254, k1 * P1 + k2 * P2 + ..., with `map`.

    python docs/examples/bn254_msm.py [POINTS] [BACKEND]

A job with one point addition would take longer to pack in Python than to compute. So each job takes
four whole terms, which share their doublings. Only the last additions are jobs of their own.
"""

import random
import sys
from functools import partial
from itertools import accumulate

import pynq_driver as ecc

P = 21888242871839275222246405745257275088696311157297823662689037894645226208583
ORDER = 21888242871839275222246405745257275088548364400416034343698204186575808495617
BN254 = ecc.Curve(p=P, a=0, b=3, generator=(1, 2), order=ORDER)
INFINITY = (0, 1, 0)
TERMS = 4


def add(first, second):
    """The sum of any two projective points: Renes, Costello and Batina's formula for a = 0."""
    (x1, y1, z1), (x2, y2, z2) = first, second
    xx, yy, zz = x1 * x2, y1 * y2, z1 * z2
    xy = (x1 + y1) * (x2 + y2) - xx - yy
    yz = (y1 + z1) * (y2 + z2) - yy - zz
    xz = (x1 + z1) * (x2 + z2) - xx - zz
    bzz, bxz, xx3 = 3 * BN254.b * zz, 3 * BN254.b * xz, xx + xx + xx
    less, more = yy - bzz, yy + bzz
    return xy * less - yz * bxz, less * more + xx3 * bxz, yz * more + xx3 * xy


def pair(k, first, m, second):
    """Shamir's trick: a function that gives what the loop's bits of k and m add to the total."""
    both = add(first, second)
    return lambda: ecc.select(
        k.bit(), ecc.select(m.bit(), both, first), ecc.select(m.bit(), second, INFINITY)
    )


@ecc.program(P)
def four_terms(
    k1: ecc.Word, x1, y1, k2: ecc.Word, x2, y2, k3: ecc.Word, x3, y3, k4: ecc.Word, x4, y4
):
    one = x1.field(1)
    pairs = pair(k1, (x1, y1, one), k2, (x2, y2, one)), pair(k3, (x3, y3, one), k4, (x4, y4, one))

    def step(*total):
        total = add(total, total)
        for chosen in pairs:
            total = add(total, chosen())
        return total

    return ecc.repeat(ORDER.bit_length(), step, *INFINITY)


@ecc.program(P)
def two_points(x1, y1, z1, x2, y2, z2):
    return add((x1, y1, z1), (x2, y2, z2))


@ecc.program(P)
def to_affine(x, y, z):
    infinite = z == 0
    inverse = ecc.select(infinite, 1, z).inverse()
    return infinite, x * inverse, y * inverse


def multi_scalar_multiply(device, scalars, points):
    """The sum of each scalar times its point, or None for infinity, and the `Run` of each call."""
    terms = [(k % ORDER, *point) for k, point in zip(scalars, points, strict=True)]
    terms += [(0, *BN254.generator)] * (-len(terms) % TERMS if terms else TERMS)
    rows = (sum(terms[at : at + TERMS], ()) for at in range(0, len(terms), TERMS))
    sums, runs = four_terms.map(device, rows), [device.last_run]
    while len(sums) > 1:
        rows = [first + second for first, second in zip(sums[::2], sums[1::2], strict=False)]
        sums = two_points.map(device, rows) + sums[2 * len(rows) :]
        runs.append(device.last_run)
    infinite, x, y = to_affine(device, *sums[0])
    return None if infinite else (x, y), [*runs, device.last_run]


def main(count=1000, backend="model"):
    draw, host = random.Random(0), ecc.connect("software")
    # Points with known logarithms let one multiplication check the whole sum.
    step = draw.randrange(ORDER)
    logarithms = [step * (1 + index) for index in range(int(count))]
    scalars = [draw.randrange(ORDER) for _ in logarithms]
    stride = host.multiply(BN254, step, BN254.generator)
    points = list(accumulate([stride] * len(scalars), partial(host.add, BN254)))
    total = sum(k * each for k, each in zip(scalars, logarithms, strict=True)) % ORDER
    with ecc.connect(backend) as device:
        # A first call compiles the programs, and plans a full group of jobs and the last one.
        group = TERMS * device.core.contexts
        few = len(points) % group + group
        multi_scalar_multiply(device, scalars[:few], points[:few])
        result, runs = multi_scalar_multiply(device, scalars, points)
    assert result == host.multiply(BN254, total, BN254.generator)

    parts = [run.breakdown for run in runs]
    core, whole = sum(each.compute for each in parts), sum(each.total for each in parts)
    bus = sum(each.transfer_in + each.transfer_out for each in parts)
    print(f"{len(points):,} points on {device.backend}: {sum(run.cycles for run in runs):,} cycles")
    print(f"core {core * 1e3:.1f} ms, bus {bus * 1e3:.1f} ms, in all {whole * 1e3:.1f} ms")
    print(f"the core is busy for {core / whole:.0%} of the estimated time")


if __name__ == "__main__":
    main(*sys.argv[1:])

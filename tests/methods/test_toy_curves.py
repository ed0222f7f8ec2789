"""On small curves, nearly every multiplication meets an exceptional case."""

from itertools import product

import pytest

import pynq_driver as ecc
from tests.methods.combinations import ADMITTED, COORDINATES, PARTITIONS
from tests.methods.reference import multiples
from tests.programs.toys import GF23, points_of, textbook_sum

# a = -3 and a prime order; and other values of a, with points of order 2, 3 and 6, then 4 and 12.
PRIME = ecc.Curve(p=7, a=-3, b=1, generator=(4, 5), order=5)
EVEN = ecc.Curve(p=7, a=3, b=3, generator=(3, 5), order=3)
TWELVE = ecc.Curve(p=7, a=3, b=1, generator=(6, 5), order=3)
# It has a horizontal tangent, where python-ecdsa's affine doubling wrongly gives infinity.
FLAT = ecc.Curve(p=7, a=1, b=3, generator=(6, 1), order=3)


def size(curve):
    return curve.order * curve.cofactor


def points(curve):
    return points_of(curve.p, curve.a, curve.b)


@pytest.mark.parametrize(
    ("method", "coordinates"),
    [
        pytest.param(*each, marks=[] if each[1] in ("affine", "mixed") else pytest.mark.full)
        for each in ADMITTED
    ],
)
@pytest.mark.parametrize(
    "curve",
    [EVEN, *(pytest.param(each, marks=pytest.mark.full) for each in (PRIME, TWELVE, GF23))],
    ids=lambda curve: f"{size(curve)} points",
)
def test_every_scalar_and_point(model, curve, method, coordinates):
    for point in points(curve):
        for k, expected in enumerate(multiples(curve, point, size(curve) + 2)):
            found = model.multiply(curve, k, point, method=method, coordinates=coordinates)
            assert found == expected, (k, point)
            assert model.last_run.backend == "model"


@pytest.mark.full
@pytest.mark.parametrize(("method", "coordinates"), ADMITTED)
def test_every_partition_gives_the_same(model, method, coordinates):
    expected = multiples(GF23, (13, 11), 100)
    for k, partition in product((23, 31), PARTITIONS):
        options = {"method": method, "coordinates": coordinates, "partition": partition}
        assert model.multiply(GF23, k, (13, 11), **options) == expected[k], (k, partition)
        assert model.last_run.backend == ("software" if partition == "software" else "model")


@pytest.mark.parametrize("method", ["wnaf", "sliding", "fixed-window"])
@pytest.mark.parametrize("window", [2, 3, 5, 6])
def test_windows(model, method, window):
    expected = multiples(GF23, (4, 7), 29)
    for k in (*range(60, 70), 0xDEADBEEF):
        assert model.multiply(GF23, k, (4, 7), method=method, window=window) == expected[k % 29]


@pytest.mark.parametrize("shape", ["unrolled", "loop", "loop-calls"])
@pytest.mark.parametrize("method", ["binary-rl", "binary-lr", "unified"])
def test_shapes(model, method, shape):
    for k, expected in enumerate(multiples(GF23, (4, 7), 33)):
        assert model.multiply(GF23, k, (4, 7), method=method, shape=shape) == expected


@pytest.mark.parametrize("coordinates", COORDINATES)
@pytest.mark.parametrize("inversion", ["unit", "fermat"])
def test_addition_and_doubling_on_their_own(model, coordinates, inversion):
    options = {"coordinates": coordinates, "inversion": inversion}
    everything = [None, *points(FLAT)]
    for first in everything:
        assert model.double(FLAT, first, **options) == textbook_sum(7, 1, first, first)
        for second in everything:
            assert model.add(FLAT, first, second, **options) == textbook_sum(7, 1, first, second)


@pytest.mark.parametrize("method", ["binary-lr", "naf", "wnaf", "sliding", "auto"])
def test_two_products_at_once(model, method):
    first, second = multiples(GF23, (4, 7), 60), multiples(GF23, (13, 11), 60)
    for k, m in product((0, 1, 7, 29, 45), (0, 1, 22, 59)):
        found = model.multiply_add(GF23, k, (4, 7), m, (13, 11), method=method)
        assert found == textbook_sum(23, 1, first[k], second[m])
    assert model.multiply_add(GF23, 5, None, 3, (13, 11), method=method) == second[3]
    assert model.multiply_add(GF23, 5, (4, 7), 24, (4, 7), method=method) is None


def test_the_software_back_end_takes_every_option(software):
    expected = multiples(GF23, (4, 7), 20)[19]
    for (method, coordinates), partition in product([*ADMITTED, ("auto", None)], PARTITIONS):
        options = {"method": method, "coordinates": coordinates, "partition": partition}
        assert software.multiply(GF23, 19, (4, 7), **options) == expected
        assert software.last_run.backend == "software"


def test_field_operations(device):
    field = device.field(23)
    for a, b in ((0, 1), (22, 22), (5, 19)):
        assert field.add(a, b) == (a + b) % 23
        assert field.subtract(a, b) == (a - b) % 23
        assert field.multiply(a, b) == a * b % 23
        assert field.invert(b) == field.invert(b, inversion="fermat") == pow(b, -1, 23)
    for inversion in ("unit", "fermat"):
        with pytest.raises(ecc.DivisionByZero):
            field.invert(0, inversion=inversion)
    with pytest.raises(ecc.InvalidArgument, match=r"0\.\.p-1"):
        field.add(23, 1)
    with pytest.raises(ecc.InvalidArgument, match="prime"):
        device.field(21)

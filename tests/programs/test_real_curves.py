"""Boundary scalars and points on full-size curves, against python-ecdsa."""

from itertools import product

import ecdsa
import pytest
from ecdsa.ellipticcurve import INFINITY, PointJacobi
from ecdsa.numbertheory import square_root_mod_prime

import pynq_driver as ecc
from tests import formulas as programs
from tests.inside import supervisor_of

REFERENCES = {
    "P-192": ecdsa.NIST192p,
    "P-224": ecdsa.NIST224p,
    "P-256": ecdsa.NIST256p,
    "secp256k1": ecdsa.SECP256k1,
    "brainpoolP256r1": ecdsa.BRAINPOOLP256r1,
    "P-384": ecdsa.NIST384p,
    "P-521": ecdsa.NIST521p,
}
QUICK = [("rtl", "P-256"), ("model", "secp256k1"), ("model", "P-384")]
CASES = [
    pytest.param(*case, marks=[] if case in QUICK else pytest.mark.full)
    for case in product(["model", "rtl"], REFERENCES)
]


def reference(name, k, point):
    result = PointJacobi(REFERENCES[name].curve, *point, 1) * k
    return None if result == INFINITY else (result.x(), result.y())


@pytest.mark.parametrize(("backend", "name"), CASES)
def test_boundary_scalars_are_right_and_take_the_same_cycles(request, backend, name):
    device, curve = request.getfixturevalue(backend), ecc.get_curve(name)
    n, bits = curve.order, curve.order.bit_length()
    points = [curve.generator]
    if pow(curve.b, (curve.p - 1) // 2, curve.p) == 1:
        points.append((0, int(square_root_mod_prime(curve.b, curve.p))))
    scalars = [
        0,
        1,
        2,
        3,
        n - 3,
        n - 2,
        n - 1,
        n,
        n + 1,
        n // 2,
        n // 2 + 1,
        2**bits - n,
        2**bits - 1,
    ]
    cycles = set()
    for point in points:
        for k in scalars:
            assert device.multiply(curve, k, point) == reference(name, k, point)
            cycles.add(device.last_run.cycles)
    assert len(cycles) == 1

    cycles.clear()
    for d in (1, 2, n - 2, n - 1, 2 ** (bits - 1), n // 2):
        assert device.private_key(curve, d).public_key().point == reference(
            name, d, curve.generator
        )
        cycles.add(device.last_run.cycles)
    assert len(cycles) == 1


@pytest.mark.parametrize("name", ["P-256", "P-521"])
def test_a_scalar_of_any_length(rtl, name):
    k, point = 3**1000, ecc.get_curve(name).generator
    assert rtl.multiply(name, k, point) == reference(name, k, point)


def test_the_core_itself_refuses_bad_points(rtl):
    curve = ecc.get_curve("P-521")
    x, y = curve.generator
    supervisor = supervisor_of(rtl)
    with supervisor.call():
        for point in [(x, y + 1), (x + curve.p, y)]:
            outcome = supervisor.run(programs.exchange(curve), 5, *point)
            assert outcome.faults & programs.Fault.BAD_POINT
            assert outcome.values == (0,)


def test_a_field_wider_than_its_group_order_suggests(rtl):
    """p takes both halves of a register here, while the order would fit in one."""
    # With p = 3 mod 4, y^2 = x^3 + x has p + 1 points.
    order, cofactor = 2**127 - 1, 2**160 + 124
    while pow(3, order * cofactor - 2, order * cofactor - 1) != 1:
        cofactor += 4
    p = order * cofactor - 1
    x = next(x for x in range(2, 99) if pow(x**3 + x, (p - 1) // 2, p) == 1)
    group = ecdsa.ellipticcurve.CurveFp(p, 1, 0)
    base = PointJacobi(group, x, pow(x**3 + x, (p + 1) // 4, p), 1) * cofactor
    generator = (int(base.x()), int(base.y()))
    curve = ecc.Curve(p=p, a=1, b=0, generator=generator, order=order, cofactor=cofactor)
    supervisor, (d, k, z) = supervisor_of(rtl), (3**70, 5**50, 7**40)
    with supervisor.call():
        r, s = supervisor.run(programs.sign(curve), d, k, z).values
    assert (r, s) == ((base * k).x() % order, (z + r * d) * pow(k, -1, order) % order)

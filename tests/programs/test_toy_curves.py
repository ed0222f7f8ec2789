"""Small curves meet every special case, so they are tried whole."""

import itertools

import pytest

from tests import formulas as programs
from tests.inside import supervisor_of
from tests.programs.toys import GF23, curves_over, multiples, points_of, textbook_sum

POINTS = points_of(23, 1, 4)


@pytest.mark.full
def test_every_multiple_of_every_point_takes_the_same_cycles(rtl, model):
    assert len(POINTS) == 28
    cycles = set()
    for point in POINTS:
        for k, expected in enumerate(multiples(23, 1, point, 32)):
            for device in (rtl, model):
                assert device.multiply(GF23, k, point) == expected
                cycles.add(device.last_run.cycles)
    assert len(cycles) == 1


@pytest.mark.full
def test_every_sum(rtl):
    assert rtl.add(GF23, (4, 7), (13, 11)) == (15, 6)
    for first, second in itertools.product(POINTS, repeat=2):
        assert rtl.add(GF23, first, second) == textbook_sum(23, 1, first, second)


def check_signatures(supervisor, curve, scalars):
    """Sign with every nonce, and offer every (r, s), against ECDSA as the standard writes it."""
    n = curve.order
    table = multiples(curve.p, curve.a, curve.generator, n)
    for d, z in itertools.product(scalars, [0, *scalars]):
        valid = set()
        for k in range(1, n):
            r = table[k][0] % n
            s = (z + r * d) * pow(k, -1, n) % n
            outcome = supervisor.run(programs.sign(curve), d, k, z)
            if r and s:
                valid.add((r, s))
                assert (outcome.faults, outcome.values) == (0, (r, s))
            else:
                assert outcome.faults == programs.Fault.ZERO_SIGNATURE
        offered = itertools.product(range(n + 2), repeat=2)
        verify = programs.verify(curve)
        assert valid == {
            pair for pair in offered if not supervisor.run(verify, *table[d], *pair, z).faults
        }


@pytest.mark.full
def test_every_signature(rtl):
    with supervisor_of(rtl).call():
        check_signatures(supervisor_of(rtl), GF23, [28])


@pytest.mark.full
@pytest.mark.parametrize(
    ("backend", "p"),
    [
        pytest.param("model", 5, marks=pytest.mark.full),
        ("software", 5),
        pytest.param("software", 7, marks=pytest.mark.full),
        pytest.param("rtl", 7, marks=pytest.mark.full),
        pytest.param("software", 13, marks=pytest.mark.full),
    ],
)
def test_every_curve_of_a_field(request, backend, p):
    """These have cofactors, points of order 2, a = 0, x = 0, order 3, and as many points as p."""
    device = request.getfixturevalue(backend)
    curves = list(curves_over(p))
    assert {curve.order for curve in curves} >= {3, 5, 7}
    for curve in curves:
        points = points_of(p, curve.a, curve.b)
        for point in points:
            expected = multiples(p, curve.a, point, len(points) + 3)
            assert [device.multiply(curve, k, point) for k in range(len(expected))] == expected
        generated = multiples(p, curve.a, curve.generator, curve.order)
        for d in range(1, curve.order):
            assert device.private_key(curve, d).public_key().point == generated[d]
        with supervisor_of(device).call():
            check_signatures(supervisor_of(device), curve, [curve.order - 1])

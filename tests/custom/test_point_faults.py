"""One wrong result of a unit never gets out of a user's program on points."""

from itertools import count

import pytest

import pynq_driver as ecc
from pynq_driver.crypto.formulas.routines import multiply
from pynq_driver.engine.compiler.evaluate import _OPERATIONS, evaluate
from pynq_driver.engine.compiler.graph import Kind

ON_UNITS = (Kind.ENTER, Kind.LEAVE, Kind.ADD, Kind.SUB, Kind.MUL, Kind.INVERT)
WRONG = (lambda value, p: 0, lambda value, p: (value + 1) % p)
# Long enough that no wrong point lies on it by chance.
CURVE = ecc.Curve(p=1099545182467, a=0, b=5, generator=(1, 617137108440), order=1099546231057)


def run(routine, inputs, struck=None, wrong=None):
    """Give the outcome with one operation's result replaced, and the number of operations."""
    counter = count()

    def unit(kind):
        def operate(p, *operands):
            value = _OPERATIONS[kind](p, *operands)
            return wrong(value, p) if next(counter) == struck else value

        return operate

    return evaluate(routine, inputs, {kind: unit(kind) for kind in ON_UNITS}), next(counter)


@pytest.mark.parametrize(
    ("curve", "step"),
    [
        (CURVE, 29),
        pytest.param(CURVE, 1, marks=pytest.mark.full),
        pytest.param("Ed25519", 29, marks=pytest.mark.full),
    ],
    ids=["sample", "all", "Ed25519"],
)
def test_a_wrong_result_is_harmless_or_raises_a_fault(software, curve, step):
    group = ecc.CurveGroup(curve)

    @ecc.program(group, secret=True)
    def mixed(k: ecc.Scalar, m: ecc.Word, q: ecc.Point, coordinate: ecc.Word):
        total = m * (k * group.generator - q) + group.decompress(coordinate, odd=True)
        return total, total == q, (total - total).is_identity()

    x, y = ecc.program(group)(lambda: 5 * group.generator)(software)
    inputs = 0x1234567, 0x7654321, x, y, y if curve == "Ed25519" else x, 0xABCDEF
    right, operations = run(mixed._routine, inputs)
    assert right[0] == 0 and right[1][2:] == (0, 1)
    caught = 0
    for struck in range(0, operations, step):
        for wrong in WRONG:
            outcome = run(mixed._routine, inputs, struck, wrong)[0]
            assert outcome == right or outcome[0], struck
            caught += bool(outcome[0])
    assert caught > operations // step


@pytest.mark.parametrize("k", range(0x7654320, 0x7654324))
def test_a_zero_at_the_end_of_the_ladder_does_not_give_its_own_point_back(k):
    routine, inputs = multiply(CURVE), (k, *CURVE.generator)
    right, operations = run(routine, inputs)
    for struck in range(operations - 100, operations):
        outcome = run(routine, inputs, struck, WRONG[0])[0]
        assert outcome == right or outcome[0], struck

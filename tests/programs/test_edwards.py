"""The formulas of edwards25519, against python-ecdsa and the affine group law."""

import random
from dataclasses import replace

import pytest
from ecdsa.eddsa import generator_ed25519

from hw.spec.cores import FAST
from pynq_driver.crypto.formulas import edwards
from pynq_driver.crypto.formulas.edwards import FIELD, ORDER, PRIME, SCALARS
from pynq_driver.engine.compiler.evaluate import evaluate
from pynq_driver.engine.compiler.language import graph_of
from pynq_driver.engine.compiler.routine import Routine, Target

EDGES = [1, 2, 3, ORDER - 1, ORDER - 2, 2**252, random.Random(0).randrange(ORDER)]


def routine(formula, outputs=2):
    inputs = formula.__code__.co_argcount
    shape = {"inputs": inputs, "outputs": outputs, "bits": 256}
    return Routine(name="it", secret=True, formula=formula, **shape)


def residues(point):
    return [(each / point.z).residue() for each in point[:2]]


def theirs(k):
    point = generator_ed25519 * k
    return point.x(), point.y()


@pytest.mark.parametrize("entries", [2048, 1024, 64])
def test_multiples_of_the_base_with_any_table(entries):
    lazy = routine(lambda k: residues(edwards.base_multiple(SCALARS(k))))
    graph = graph_of(lazy, Target(replace(FAST, table_entries=entries), 1))
    traced = replace(lazy, formula=None, graph=graph)
    assert evaluate(traced, [0]) == (0, (0, 1))
    for k in EDGES:
        assert evaluate(traced, [k]) == (0, theirs(k))


MULTIPLE = routine(
    lambda k, x, y: residues(edwards.multiple(k, edwards.extended(FIELD(x), FIELD(y))))
)


@pytest.mark.parametrize("k", [*EDGES, 2**253 - 1])
def test_multiples_of_any_point(k):
    assert evaluate(MULTIPLE, [k, *theirs(7)]) == (0, theirs(7 * k))


def test_a_scalar_is_not_reduced_for_a_point_of_small_order():
    root = pow(2, (PRIME - 1) // 4, PRIME)
    cycle = [(0, 1), (root, 0), (0, PRIME - 1), (PRIME - root, 0)]
    for k in (*range(5), ORDER, ORDER + 1):
        assert evaluate(MULTIPLE, [k, root, 0]) == (0, cycle[k % 4])


def test_x_is_found_just_where_there_is_one():
    def formula(y, odd):
        x = edwards.x_for(FIELD(y), odd)
        return x.residue(), edwards.is_on_curve(x, FIELD(y))

    decode = routine(formula)
    for x, y in map(theirs, range(1, 9)):
        assert evaluate(decode, [y, x & 1]) == (0, (x, 1))
        assert evaluate(decode, [y, ~x & 1]) == (0, (PRIME - x, 1))
    for y in range(12):
        square = (y * y - 1) * (edwards.D * y * y + 1)
        assert evaluate(decode, [y, 0])[1][1] == (pow(square, PRIME // 2, PRIME) < 2)

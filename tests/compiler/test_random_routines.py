"""Random traced routines, compiled for 1 to 6 contexts, against the same steps on integers."""

import random

import pytest

import pynq_driver as ecc
from hw.spec.cores import FAST
from hw.spec.isa import Op
from pynq_driver.engine.backends.words import from_words, to_words
from pynq_driver.engine.compiler.cache import compile_routine
from pynq_driver.engine.compiler.evaluate import evaluate
from pynq_driver.engine.compiler.language import Field, repeat, select, trace
from tests.inside import run_rows, supervisor_of

PRIMES = (23, *(ecc.get_curve(name).p for name in ("P-256", "brainpoolP256r1", "P-521")))


class Traced:
    repeat = staticmethod(repeat)

    def __init__(self, word):
        self.word = word

    def choose(self, a, b):
        return select(self.word.bit(), a, b)

    def if_equal(self, a, b, c):
        return select(a == b, b, c)

    def invert(self, a):
        return a.inverse()

    def tidy(self, a):
        return a


class Plain:
    def __init__(self, word, p):
        self.word, self.p, self.turn = word, p, 0

    def repeat(self, count, step, *state):
        outer = self.turn
        for self.turn in reversed(range(count)):
            state = step(*state)
        self.turn = outer
        return state

    def choose(self, a, b):
        return a if self.word >> self.turn & 1 else b

    def if_equal(self, a, b, c):
        return b if a == b else c

    def invert(self, a):
        return pow(a, self.p - 2, self.p)

    def tidy(self, a):
        return a % self.p


def formula(on, seed, values, depth=0):
    """Three values from those given. Loops may hand their variables on in any order."""
    draw, values = random.Random(seed), list(values)
    for _ in range(draw.randrange(7) + 3 * (depth == 0)):
        a, b, c = (draw.choice(values) for _ in range(3))
        kind, number = draw.randrange(10), draw.choice([0, 1, 2, 3, -1, draw.getrandbits(600)])
        if kind >= 8 and depth < 3:
            seen = values[-2:]

            def step(*state, seen=seen, inner=draw.random()):  # noqa: B008
                return formula(on, inner, [*seen, *state], depth + 1)

            values += on.repeat(draw.randrange(4), step, a, b, c)
            continue
        make = [
            lambda a, b, c, n: a + b,
            lambda a, b, c, n: a - b,
            lambda a, b, c, n: a * b,
            lambda a, b, c, n: a * b + c,
            lambda a, b, c, n: n * a + n,
            lambda a, b, c, n: on.choose(a, b),
            lambda a, b, c, n: on.if_equal(a, b, c),
            lambda a, b, c, n: on.invert(a),
        ][kind % 8]
        values.append(on.tidy(make(a, b, c, number)))
    return [draw.choice(values[-5:]) for _ in range(3)]


def routine_of(function, p=23, inputs=1):
    return trace(function, name="it", inputs=inputs, bits=max(p.bit_length(), 8), secret=False)


def check(device, seed):
    p, contexts, draw = PRIMES[seed % 4], 1 + seed % 6, random.Random(seed)

    def traced(word, x, y):
        return [each.residue() for each in formula(Traced(word), seed, map(Field(p), (x, y)))]

    routine = routine_of(traced, p, inputs=3)
    edges = [0, 1, p - 1, p, (1 << routine.bits) - 1, draw.randrange(p), draw.randrange(p)]
    jobs = [(draw.getrandbits(8), *draw.choices(edges, k=2)) for _ in range(contexts)]
    block = to_words([value for job in jobs for value in job], routine.words).reshape(contexts, -1)
    supervisor = supervisor_of(device)
    with supervisor.call():
        results = run_rows(supervisor, routine, block)
    for (word, x, y), row in zip(jobs, results, strict=True):
        expected = formula(Plain(word, p), seed, [x % p, y % p])
        assert from_words(row[1:], routine.words) == expected
        assert evaluate(routine, (word, x, y)) == (0, tuple(expected))


@pytest.mark.parametrize("seed", range(120))
def test_on_the_model(model, seed):
    check(model, seed)


@pytest.mark.parametrize("seed", range(200, 212))
def test_on_the_verilog(rtl, seed):
    check(rtl, seed)


def test_a_product_takes_its_addition():
    field = Field(PRIMES[1])
    routine = routine_of(lambda x: [(field(x) * field(x) + field(x)).residue()], field.modulus)
    ops = [slot.op for bundle in compile_routine(routine, FAST, 1).bundles for slot in bundle.slots]
    assert Op.MADD in ops and Op.ADD not in ops


def nested(x, depth):
    return repeat(2, lambda y: [nested(y, depth - 1)], x)[0] if depth else x * x


def overlapping(x):
    first, second = x.start_inverse(), (x + 1).start_inverse()
    return first() + second()


def twice(x):
    take = x.start_inverse()
    return take() + take()


def across_a_loop(x):
    take = x.start_inverse()
    return repeat(2, lambda y: [y * take()], x)[0]


def five_fields(x):
    for p in (29, 31, 37, 41):
        x = Field(p)(x.residue())
    return x


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: nested(x, 5), "nest more than 4"),
        (overlapping, "starts before"),
        (twice, "taken twice"),
        (lambda x: (x.start_inverse(), x)[1], "never taken"),
        (across_a_loop, "different sides of a loop"),
        (five_fields, "needs 5 moduli"),
        (lambda x: x + Field(29)(1), "two fields"),
        (lambda x: Field(24)(x.residue()), "odd modulus"),
        (lambda x: Field(2**607 - 1)(x.residue()), "wider"),
    ],
)
def test_refusals(function, cause):
    with pytest.raises(ecc.InvalidProgram, match=cause):
        compile_routine(routine_of(lambda x: [function(Field(23)(x)).residue()]), FAST, 1)

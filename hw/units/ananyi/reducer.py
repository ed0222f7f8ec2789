"""All five fast reductions in one tree of plain adders: the thesis's Algorithm 19."""

from collections.abc import Callable, Sequence

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.spec.units.nist_primes import PRIMES, NistPrime, Term
from hw.units.ananyi.lanes import Stage, choose, pass_codes

_PRODUCT_BITS = 2 * PRIMES[-1].factor_bits
_ADDED, _SUBTRACTED = 8, 4
_GUARD = 4
"""Eight terms less four lie between -4 and 8 times 2^m."""
_NEGATIVE = 1 << _GUARD - 1


class Reducer(wiring.Component):
    """`residue` is the least one of `product`, in the cycle of `done`.

    `product` must hold from `start` until the cycle after it.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "start": In(1),
                "prime": In(range(len(PRIMES))),
                "product": In(_PRODUCT_BITS),
                "done": Out(1),
                "residue": Out(PRIMES[-1].bits),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Stage(m, pass_codes(m, self.start, self.prime), _GUARD)
        added = [self._term(stage, lambda prime: prime.added, row) for row in range(_ADDED)]
        subtracted = [
            self._term(stage, lambda prime: prime.subtracted, row) for row in range(_SUBTRACTED)
        ]
        for _ in range(2):
            stage = stage.following()
            added, subtracted = stage.add_all(added, "sa"), stage.add_all(subtracted, "ss")
        stage = stage.following()
        (a,), b = stage.add_all(added, "a"), stage.register(subtracted[0], "b")
        stage = stage.following()
        value = stage.add(a, b, "difference", subtract=1)
        stage = stage.following()

        # Now below 8 * 2^m, and not negative.
        stage, value = _corrected(stage, value, lambda top: 8 * (top >= _NEGATIVE))
        # The small reduction folds the top bits in. With one more p off, that gives -p..p-1.
        stage, value = _corrected(stage, value, lambda top: -(top % _NEGATIVE) - 1)
        stage, value = _corrected(stage, value, lambda top: top >= _NEGATIVE)
        m.d.comb += [self.done.eq(stage.final), self.residue.eq(stage.whole(value))]
        return m

    def _term(self, stage: Stage, terms: Callable[[NistPrime], Sequence[Term]], row: int) -> Value:
        def pieced(prime: NistPrime) -> Value:
            fields = terms(prime)[row] if row < len(terms(prime)) else ()
            return Cat(
                *(Const(0, n) if at is None else self.product[at : at + n] for at, n in fields),
                Const(0, prime.bits),
            )

        return stage.register(stage.select(pieced, "term"), "term")


def _corrected(stage: Stage, value: Value, multiple: Callable[[int], int]) -> tuple[Stage, Value]:
    """Add the multiple of p that the guard bits call for. The low part waits for them."""
    m = stage.m
    first, found = stage, stage.top(value)
    for _ in range(2):
        stage, value = stage.following(), stage.register(value, "waiting")
    top = Signal(_GUARD, name="top")
    with m.If(first.final | stage.final):
        m.d.sync += top.eq(found)  # and zero again, once it has been used
    factors = [multiple(each) for each in range(1 << _GUARD)]
    constants = {
        factor: stage.constant(int(factor).__mul__, "multiple") for factor in sorted(set(factors))
    }
    addend = choose(m, top, ((each, constants[f]) for each, f in enumerate(factors)), "addend")
    return stage.following(), stage.add(value, addend, "corrected")

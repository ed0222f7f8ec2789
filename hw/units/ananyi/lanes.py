"""The datapath that the prime reconfigures: which lanes work, and how two passes share a carry."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from amaranth import Cat, Const, Module, Mux, Signal, Value

from hw.logic.compressor import wire
from hw.logic.pipeline import register
from hw.spec.units.ananyi import PART_BITS, passes
from hw.spec.units.nist_primes import PRIMES, NistPrime
from hw.units.sequential import SequentialUnit


@dataclass(frozen=True)
class Pass:
    """One trip through the datapath, with the bits of a value from `offset` up."""

    prime: NistPrime
    offset: int

    @property
    def final(self) -> bool:
        return self.offset > 0 or passes(self.prime) == 1

    @property
    def bits(self) -> int:
        return self.prime.bits - self.offset if self.final else PART_BITS


PASSES = dict(
    enumerate(
        (Pass(prime, PART_BITS * index) for prime in PRIMES for index in range(passes(prime))),
        start=1,
    )
)
"""The seven settings of the datapath, by their codes. Code 0 is an idle cycle."""
DATAPATH_BITS = max(each.bits for each in PASSES.values())


class NistComponent(SequentialUnit):
    """What the three units of `nist` share: the choice among its five primes."""

    def requested_prime(self, m: Module) -> Value:
        """The code of the prime that this cycle's request names."""
        bits = (len(PRIMES) - 1).bit_length()
        return register(m, self.stored_setup(m, "primes", bits, self.request.next_slot, 0), "prime")


def choose(m: Module, code: Value, cases: Iterable[tuple[int, Value | int]], name: str) -> Value:
    """The value for this code, or zero."""
    values = {case: Value.cast(value) for case, value in cases}
    chosen = Signal(max(map(len, values.values())), name=name)
    with m.Switch(code):
        for case, value in values.items():
            with m.Case(case):
                m.d.comb += chosen.eq(value)
    return chosen


def silence_lanes(m: Module, lanes: Signal, code: Value, widths: dict[int, int]) -> None:
    """Hold a register's bits at zero above the width for this code, so that they do not switch."""
    for start, end in pairwise(sorted({0, *widths.values(), len(lanes)})):
        with m.If(~code.matches(*(case for case, width in widths.items() if width >= end))):
            m.d.sync += lanes[start:end].eq(0)


def pass_codes(m: Module, start: Value, prime: Value) -> Value:
    """A prime's first pass in the cycle of `start`, and its second, if any, in the next."""
    first = [(PRIMES.index(each.prime), code) for code, each in PASSES.items() if not each.offset]
    code = Signal(range(len(PASSES) + 1), name="pass_code")
    following = Mux(among(code, lambda each: not each.final), code + 1, 0)
    second = register(m, following, "second_pass")
    m.d.comb += code.eq(Mux(start, choose(m, prime, first, "first_pass"), second))
    return code


def among(code: Value, test: Callable[[Pass], bool]) -> Value:
    """Give a condition that holds for the passes that pass a test."""
    return code.matches(*(case for case, each in PASSES.items() if test(each)))


@dataclass(frozen=True)
class Stage:
    """One cycle's place in a pipeline, and the pass that is there.

    A final pass keeps `guard` bits above the prime's, and numbers are two's complement in those.
    """

    m: Module
    code: Value
    guard: int

    @property
    def final(self) -> Value:
        return among(self.code, lambda each: each.final)

    def following(self) -> "Stage":
        return Stage(self.m, register(self.m, self.code, "pass_code"), self.guard)

    def _kept(self, each: Pass) -> int:
        return each.bits + self.guard * each.final

    def select(self, value_of: Callable[[NistPrime], Value], name: str) -> Value:
        """This pass's share of a whole value."""
        shares = [
            (code, value_of(each.prime)[each.offset : each.offset + self._kept(each)])
            for code, each in PASSES.items()
        ]
        return choose(self.m, self.code, shares, name)

    def constant(self, value_of: Callable[[int], int], name: str) -> Value:
        """This pass's share of a function of the prime."""
        return self.select(
            lambda prime: Const(value_of(prime.value), prime.bits + self.guard), name
        )

    def register(self, value: Value, name: str) -> Signal:
        """`value` for the following stage, in the lanes that this pass uses."""
        held = Signal(DATAPATH_BITS + self.guard, reset_less=True, name=name)
        self.m.d.sync += held.eq(value)
        widths = {code: self._kept(each) for code, each in PASSES.items()}
        silence_lanes(self.m, held, self.code, widths)
        return held

    def add(self, x: Value, y: Value, name: str, subtract: Value | int = 0) -> Signal:
        """x + y or x - y, for the following stage. A first pass leaves its carry to the second."""
        m, subtract = self.m, Value.cast(subtract)
        width = DATAPATH_BITS + self.guard
        carry = Signal(reset_less=True, name=f"{name}_carry")
        carry_in = Mux(among(self.code, lambda each: each.offset > 0), carry, subtract)
        y = Cat(y, Const(0, width))[:width] ^ subtract.replicate(width)
        total = wire(m, (Cat(carry_in, x) + Cat(carry_in, y))[1:], f"{name}_total")
        # A first pass has no operand bit here, but a subtraction has inverted one.
        m.d.sync += carry.eq(total[PART_BITS] ^ subtract)
        return self.register(total, name)

    def add_all(self, rows: Sequence[Value], name: str) -> list[Value]:
        """One level of an adder tree."""
        return [self.add(x, y, name) for x, y in zip(rows[::2], rows[1::2], strict=True)]

    def top(self, value: Value) -> Value:
        """The guard bits, in a final pass."""
        tops = [
            (code, value[each.bits : each.bits + self.guard])
            for code, each in PASSES.items()
            if each.final
        ]
        return choose(self.m, self.code, tops, "top")

    def whole(self, value: Value) -> Value:
        """Both parts together, guard bits and all, in a final pass."""
        low = register(self.m, value[:PART_BITS], "low_part")
        return Mux(among(self.code, lambda each: each.offset > 0), Cat(low, value), value)

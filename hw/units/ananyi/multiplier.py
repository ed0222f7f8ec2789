"""The hardware of `hw.spec.units.ananyi.NistMultiplier`."""

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data

from hw.logic.pipeline import delay, register
from hw.spec.isa import Op
from hw.spec.units.ananyi import PART_BITS, PRODUCT_CYCLES, parts
from hw.spec.units.nist_primes import PRIMES, WORD_BITS
from hw.units.ananyi.lanes import NistComponent, choose, silence_lanes
from hw.units.ananyi.reducer import Reducer
from hw.units.ananyi.semisystolic import CELLS, LATENCY, Semisystolic

_PARTS = max(map(parts, PRIMES))
_COLUMNS = 2 * _PARTS - 1
_COLUMN_GUARD = 3
"""A column sums up to five halves of products."""
_Step = data.StructLayout({"working": 1, "word": range(PRODUCT_CYCLES), "column": range(_COLUMNS)})


class MultiplierComponent(NistComponent):
    """Multiplies each part of a by each part of b, sums the halves in columns, and reduces."""

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request = self.request
        starts = register(m, request.next_op == Op.MUL, "starts")
        requested = self.requested_prime(m)
        prime = Signal.like(requested, name="held_prime")
        a, b = (Signal(PRIMES[-1].factor_bits, name=name) for name in "ab")
        with m.If(starts | self.wipe):
            m.d.sync += [prime.eq(requested), a.eq(request.a), b.eq(request.b)]
            widths = {code: each.factor_bits for code, each in enumerate(PRIMES)}
            for factor in (a, b):
                silence_lanes(m, factor, requested, widths)

        last_part = choose(m, prime, enumerate(parts(each) - 1 for each in PRIMES), "last_part")
        working, word = Signal(), Signal(range(PRODUCT_CYCLES))
        i, j = Signal(range(_PARTS)), Signal(range(_PARTS))
        ends = working & word.all() & (i == last_part) & (j == last_part)
        with m.If(working):
            m.d.sync += word.eq(word + 1)
            with m.If(word.all()):
                m.d.sync += i.eq(Mux(i == last_part, 0, i + 1))
                m.d.sync += j.eq(j + (i == last_part))
        with m.If(starts | ends | self.wipe):
            m.d.sync += [working.eq(starts), word.eq(0), i.eq(0), j.eq(0)]

        m.submodules.cells = cells = Semisystolic()
        words = choose(
            m, prime, enumerate((1 << -(-each.bits // WORD_BITS)) - 1 for each in PRIMES), "words"
        )
        m.d.comb += [
            cells.x.eq(a.word_select(i, PART_BITS)),
            cells.y.eq(b.word_select(Cat(word[:-1], j), WORD_BITS)),
            cells.lanes.eq(Mux(working & ~word[-1], words.word_select(i, CELLS), 0)),
        ]
        half = Signal(PART_BITS)
        m.d.sync += half.eq(Cat(half[WORD_BITS:], cells.word))

        step = Signal(_Step)
        m.d.comb += [step.working.eq(working), step.word.eq(word), step.column.eq(i + j + word[-1])]
        arrived = _Step(delay(m, step.as_value(), LATENCY + 1, "step"))
        summed = delay(m, ends, LATENCY + 1, "summed")

        m.submodules.reducer = reducer = Reducer()
        product, ready = self._columns(m, half, arrived, summed, last_part, starts)
        m.d.comb += [reducer.start.eq(ready), reducer.prime.eq(prime), reducer.product.eq(product)]
        self.respond_when(m, starts, reducer.done, reducer.residue)
        return m

    def _columns(
        self,
        m: Module,
        half: Value,
        step: data.View,
        summed: Value,
        last_part: Value,
        starts: Value,
    ) -> tuple[Value, Value]:
        """The whole product, and its first cycle. One adder takes the halves, then the carries."""
        columns = [Signal(PART_BITS + _COLUMN_GUARD, name=f"m{k}") for k in range(_COLUMNS)]
        carrying, carried_to = Signal(), Signal(range(_COLUMNS))
        carries_end = carrying & (carried_to == 2 * last_part)
        with m.If(summed):
            m.d.sync += [carrying.eq(last_part != 0), carried_to.eq(1)]
        with m.Elif(carrying):
            m.d.sync += [carrying.eq(~carries_end), carried_to.eq(carried_to + 1)]

        target = Mux(carrying, carried_to, step.column)
        overflows = ((k + 1, column[PART_BITS:]) for k, column in enumerate(columns))
        addend = Mux(carrying, choose(m, carried_to, overflows, "overflow"), half)
        total = Signal.like(columns[0], name="column_total")
        m.d.comb += total.eq(Array(columns)[target] + addend)
        for k, column in enumerate(columns):
            with m.If(starts | self.wipe):
                m.d.sync += column.eq(0)
            with m.Elif((target == k) & (carrying | step.working & step.word[:-1].all())):
                m.d.sync += column.eq(total)
        ready = register(m, summed & (last_part == 0) | carries_end, "ready")
        return Cat(column[:PART_BITS] for column in columns), ready

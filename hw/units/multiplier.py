"""The hardware of `hw.spec.units.multiplier.RingMultiplier`."""

from enum import Enum

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data

from hw.logic.pipeline import Ram, delay, register, register_or_zero
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.units import sparse
from hw.spec.units.multiplier import RING_STAGES, Entry, Mode, RingMultiplier
from hw.units.base import SLOT_BITS, UnitComponent
from hw.units.product import Product
from hw.units.sparse import SparseReducer


class _Pass(Enum):
    """Montgomery's method on halves. WIDE runs all five for each half of b, NARROW three."""

    FREE = 0
    PRODUCT = 1  # sum += a_low * b_half
    QUOTIENT = 2  # q = sum * -1/p, low half; the sum is set aside
    CANCEL = 3  # sum += q * p_low, which clears its low half
    CANCEL_HIGH = 4  # sum = sum's high half + q * p_high
    PRODUCT_HIGH = 5  # sum += a_high * b_half


class Multiplier(UnitComponent):
    """Each place in the ring carries a note of its pass. A free place takes the next request.

    Stage 3 decides the next pass, stage 4 fetches its operands, and stage 5 holds the finished
    sum. Whatever steers a wide multiplexer is decoded a stage early, since it has far to go.
    """

    def __init__(self, core: Core, fold: sparse.SparseFold) -> None:
        super().__init__(core)
        self._fold = fold
        self._half = core.width // 2
        self._note = data.StructLayout(
            {
                "step": _Pass,
                "second_half": 1,
                "mode": range(len(Mode)),
                "slot": SLOT_BITS,
                "target": range(core.data_entries),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, half = self.request, self._half
        # The sum of two products and a number below twice the radix.
        m.submodules.product = product = Product(half, 2 * half + 3)

        s5_note = Signal(self._note)
        s3_note = data.View(self._note, delay(m, s5_note.as_value(), RING_STAGES - 2, "note"))
        s3_next = self._next_pass(m, s3_note)
        s5_next = data.View(self._note, delay(m, s3_next.as_value(), 2, "next"))
        s5_free = delay(m, s3_next.step == _Pass.FREE, 2, "free")
        s5_chained = delay(m, _among(s3_next.step, _Pass.QUOTIENT, _Pass.CANCEL), 2, "chained")
        s5_x, s5_y = self._fetch_operands(m, s3_next, s5_free, product.y)

        mode = self.stored_setup(m, "modes", len(s5_note.mode), request.slot, Entry.MODE)
        m.d.comb += [
            product.x.eq(Mux(s5_free, request.a[:half], s5_x)),
            product.y.eq(
                Mux(s5_free, request.b[:half], Mux(s5_chained, product.result[:half], s5_y))
            ),
            s5_note.eq(s5_next),
        ]
        with m.If(s5_free & request.op.matches(*sorted(RingMultiplier.ops))):
            m.d.comb += [
                s5_note.step.eq(_Pass.PRODUCT),
                s5_note.second_half.eq(0),
                s5_note.mode.eq(mode),
                s5_note.slot.eq(request.slot),
                s5_note.target.eq(request.target),
            ]

        m.d.comb += product.addend.eq(self._addend(m, s5_note, product.result))
        self._respond(m, s3_note, s3_next, product.result)
        return m

    def _next_pass(self, m: Module, note: data.View) -> data.View:
        following = Signal(self._note, name="s3_next")
        m.d.comb += [following.eq(note), following.step.eq(_Pass.FREE)]
        with m.If((note.step == _Pass.PRODUCT) & (note.mode != Mode.SPARSE)):
            m.d.comb += following.step.eq(_Pass.QUOTIENT)
        with m.Elif(note.step == _Pass.QUOTIENT):
            m.d.comb += following.step.eq(_Pass.CANCEL)
        with m.Elif((note.step == _Pass.CANCEL) & (note.mode == Mode.WIDE)):
            m.d.comb += following.step.eq(_Pass.CANCEL_HIGH)
        with m.Elif(note.step == _Pass.CANCEL_HIGH):
            m.d.comb += following.step.eq(_Pass.PRODUCT_HIGH)
        with m.Elif((note.step == _Pass.PRODUCT_HIGH) & ~note.second_half):
            m.d.comb += [following.step.eq(_Pass.PRODUCT), following.second_half.eq(1)]
        return following

    def _fetch_operands(
        self, m: Module, s3_next: data.View, s5_free: Value, y: Value
    ) -> tuple[Value, Value]:
        half = self._half
        s4_place = Signal(range(RING_STAGES))
        m.d.sync += s4_place.eq(Mux(s4_place == RING_STAGES - 1, 0, s4_place + 1))
        s5_place = register(m, s4_place, "s5_place")
        stored = []
        for name, operand in (("a", self.request.a), ("b", self.request.b)):
            ram = Ram(m, f"stored_{name}", len(operand), RING_STAGES)
            ram.write(s5_place, operand, s5_free)
            stored.append(ram.peek(s4_place))
        a, b = stored

        step = s3_next.step
        entry = Mux(
            step == _Pass.QUOTIENT,
            Entry.NEGATED_INVERSE,
            Mux(step == _Pass.CANCEL, Entry.MODULUS_LOW, Entry.MODULUS_HIGH),
        )
        s4_slot, s4_entry = register(m, s3_next.slot, "s4_slot"), register(m, entry, "s4_entry")
        s4_a_low = register(m, step == _Pass.PRODUCT, "s4_a_low")
        s4_a_high = register(m, step == _Pass.PRODUCT_HIGH, "s4_a_high")
        s4_b_high = register(m, s3_next.second_half, "s4_b_high")
        s4_same_y = register(m, step == _Pass.CANCEL_HIGH, "s4_same_y")

        constant = self.stored_setup(m, "moduli", half, s4_slot, s4_entry)
        last_y = delay(m, y, RING_STAGES - 1, "last_y")
        x = Mux(s4_a_low, a[:half], Mux(s4_a_high, a[half:], constant))
        y = Mux(s4_same_y, last_y, Mux(s4_b_high, b[half:], b[:half]))
        return register(m, x, "s5_x"), register(m, y, "s5_y")

    def _addend(self, m: Module, s5_note: data.View, s5_sum: Value) -> Value:
        request, half, step = self.request, self._half, s5_note.step
        s0_sum = register(m, s5_sum, "s0_sum")
        s0_earlier_sum = delay(m, s0_sum, RING_STAGES, "earlier_sum")
        s0_c = register_or_zero(m, request.c[:half], request.op == Op.MADD, "s0_c")

        first = (step == _Pass.PRODUCT) & ~s5_note.second_half
        s0_first = register(m, first, "s0_first")
        s0_sparse = register(m, s5_note.mode == Mode.SPARSE, "s0_sparse")
        s0_resumes = register(m, step == _Pass.CANCEL, "s0_resumes")
        s0_shifts = register(m, step == _Pass.CANCEL_HIGH, "s0_shifts")
        s0_adds = register(m, ~_among(step, _Pass.FREE, _Pass.QUOTIENT), "s0_adds")

        # Montgomery's reduction divides by the radix, so c goes in above it.
        fused = Mux(s0_sparse, s0_c, s0_c.shift_left(half))
        carried = Mux(s0_resumes, s0_earlier_sum, Mux(s0_shifts, s0_sum[half:], s0_sum))
        return register_or_zero(m, Mux(s0_first, fused, carried), s0_adds, "s1_addend")

    def _respond(self, m: Module, s3_note: data.View, s3_next: data.View, s5_sum: Value) -> None:
        m.submodules.reducer = reducer = SparseReducer(self._fold)
        m.d.comb += reducer.value.eq(s5_sum)

        finishes = (s3_note.step != _Pass.FREE) & (s3_next.step == _Pass.FREE)
        outcomes = (
            (Mode.NARROW, 0, s5_sum[self._half :]),
            (Mode.WIDE, 0, s5_sum),
            (Mode.SPARSE, sparse.STAGES, reducer.result),
        )
        response = 0
        for mode, stages, value in outcomes:
            name = mode.name.lower()
            note = Cat(1, s3_note.target)
            done = register_or_zero(m, note, finishes & (s3_note.mode == mode), f"s4_{name}")
            done = delay(m, done, 1 + stages, f"{name}_done")
            response = response | Cat(done, Mux(done[0], value, 0))
        m.d.comb += Cat(self.response.valid, self.response.target, self.response.value).eq(response)


def _among(step: Value, *passes: _Pass) -> Value:
    return Cat(step == candidate for candidate in passes).any()

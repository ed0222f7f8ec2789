"""The hardware of the multipliers in `hw.spec.units.multiplier`."""

from enum import Enum
from functools import reduce
from operator import or_

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data

from hw.logic.compressor import wire
from hw.logic.pipeline import Spread, WideRam, copies, delay, register
from hw.logic.redundancy import Voted
from hw.logic.segments import add_segments, apply_carries
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.units import fold
from hw.spec.units.multiplier import MODE_BITS, RING_STAGES, Entry, Mode
from hw.units.base import SLOT_BITS, UnitComponent
from hw.units.fold import FoldReducer
from hw.units.product import Product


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
    sum. Whatever steers a wide multiplexer is decoded a stage early, and spread over copies.
    """

    def __init__(self, core: Core, ops: frozenset[Op], folds: list[fold.Fold]) -> None:
        super().__init__(core)
        self._ops, self._folds = ops, folds
        self._half = core.width // 2
        self._note = data.StructLayout(
            {
                "step": _Pass,
                "second_half": 1,
                "mode": range(Mode.SPARSE + max(1, len(self._folds))),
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
        s0_note = self._later(m, s5_note, 1, "s0_note")
        s3_note = self._later(m, s0_note, 3, "note")
        s3_next = self._next_pass(m, s3_note)
        s4_next = self._later(m, s3_next, 1, "s4_next")
        s5_next = self._later(m, s4_next, 1, "s5_next")

        s4_free = s4_next.step == _Pass.FREE
        s5_free = Spread(m, s4_free, half, "s5_free", loads=2)
        s5_chained = Spread(
            m, _among(s4_next.step, _Pass.QUOTIENT, _Pass.CANCEL), half, "s5_chained"
        )
        s5_x, s5_y = self._fetch_operands(m, s3_next, s4_free, product.y)
        m.d.comb += [
            product.x.eq(s5_free.mux(request.a[:half], s5_x)),
            product.y.eq(
                s5_free.mux(request.b[:half], s5_chained.mux(product.result[:half], s5_y))
            ),
            s5_note.eq(s5_next),
        ]

        mode = self.stored_setup(m, "modes", MODE_BITS, request.slot, Entry.MODE)
        starts = s4_free & request.next_op.matches(*sorted(self._ops))
        with m.If(register(m, starts, "s5_starts")):
            m.d.comb += [
                s5_note.step.eq(_Pass.PRODUCT),
                s5_note.second_half.eq(0),
                s5_note.mode.eq(mode),
                s5_note.slot.eq(request.slot),
                s5_note.target.eq(request.target),
            ]

        m.d.comb += product.addend.eq(self._addend(m, s0_note, product.result))
        self._respond(m, s3_note, s3_next, product.result)
        return m

    def _later(self, m: Module, note: data.View, cycles: int, name: str) -> data.View:
        return data.View(self._note, delay(m, note.as_value(), cycles, name))

    def _next_pass(self, m: Module, note: data.View) -> data.View:
        following = Signal(self._note, name="s3_next")
        m.d.comb += [following.eq(note), following.step.eq(_Pass.FREE)]
        with m.If((note.step == _Pass.PRODUCT) & (note.mode < Mode.SPARSE)):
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
        self, m: Module, s3_next: data.View, s4_free: Value, y: Value
    ) -> tuple[Value, Value]:
        half = self._half
        s3_place = Signal(range(RING_STAGES), reset_less=True)
        # A flip here would spoil every product in flight, and a product's second copy alike.
        Voted(m).d.sync += s3_place.eq(Mux(s3_place >= RING_STAGES - 1, 0, s3_place + 1))
        s4_write = Cat(s4_free, register(m, s3_place, "s4_place"))
        stored = []
        operands = {"a": self.request.a, "b": self.request.b}
        for (name, operand), s5_write in zip(
            operands.items(), copies(m, s4_write, len(operands), "s5_write"), strict=True
        ):
            ram = WideRam(m, f"stored_{name}", 2 * half, RING_STAGES)
            ram.write(s5_write[1:], operand, s5_write[0])
            stored.append(ram.peek_next(s3_place))
        a, b = stored

        step = s3_next.step
        entry = Mux(
            step == _Pass.QUOTIENT,
            Entry.NEGATED_INVERSE,
            Mux(step == _Pass.CANCEL, Entry.MODULUS_LOW, Entry.MODULUS_HIGH),
        )
        s4_constant = self.next_setup(m, "moduli", half, s3_next.slot, entry)
        s4_a_low = Spread(m, step == _Pass.PRODUCT, half, "s4_a_low")
        s4_a_high = Spread(m, step == _Pass.PRODUCT_HIGH, half, "s4_a_high")
        s4_b_high = Spread(m, s3_next.second_half, half, "s4_b_high")
        s4_same_y = Spread(m, step == _Pass.CANCEL_HIGH, half, "s4_same_y")

        last_y = delay(m, y, RING_STAGES - 1, "last_y")
        x = s4_a_low.mux(a[:half], s4_a_high.mux(a[half:], s4_constant))
        y = s4_same_y.mux(last_y, s4_b_high.mux(b[half:], b[:half]))
        return register(m, x, "s5_x"), register(m, y, "s5_y")

    def _addend(self, m: Module, s0_note: data.View, s5_sum: Value) -> Value:
        """What this pass adds to its product, in stage 1."""
        half, width, step = self._half, len(s5_sum), s0_note.step
        s1_sum = delay(m, s5_sum, 2, "sum")
        s1_earlier_sum = delay(m, s1_sum, RING_STAGES, "earlier_sum")

        first = (step == _Pass.PRODUCT) & ~s0_note.second_half
        sources = {
            "resumes": (step == _Pass.CANCEL, s1_earlier_sum),
            "shifts": (step == _Pass.CANCEL_HIGH, s1_sum[half:]),
            "goes_on": (_among(step, _Pass.PRODUCT, _Pass.PRODUCT_HIGH) & ~first, s1_sum),
        }
        if Op.MADD in self._ops:
            s1_c, sparse = self._signed_c(m), s0_note.mode >= Mode.SPARSE
            # Montgomery's reduction divides by the radix, so c goes in above it.
            sources["adds_above"] = first & ~sparse, s1_c.shift_left(half)
            sources["adds_below"] = first & sparse, s1_c
        return _one_of(m, sources, width, "s1")

    def _signed_c(self, m: Module) -> Value:
        """In stage 1: c for MADD, 2p - c for MSUB, and otherwise zero."""
        request, half, op = self.request, self._half, self.request.next_op
        c = Cat(request.c, Const(0, half))[:half]
        s5_adds = Spread(m, op == Op.MADD, half, "s5_adds")
        if Op.MSUB not in self._ops:
            return delay(m, s5_adds.mux(c, 0), 2, "c")
        # 2p + 1 + ~c is 2p - c.
        s5_subtracts = Spread(m, op == Op.MSUB, half, "s5_subtracts", loads=2)
        p = self.next_setup(m, "minuends", half - 1, request.next_slot, Entry.MODULUS_LOW)
        rows = [s5_subtracts.mux(~c, s5_adds.mux(c, 0)), s5_subtracts.mux(Cat(1, p), 0)]
        s0_c = add_segments(m, rows, "s0_c")
        carries = wire(m, s0_c.carries(), "s0_c_carries")
        return register(m, apply_carries(s0_c.digits, carries), "s1_c")

    def _respond(self, m: Module, s3_note: data.View, s3_next: data.View, s5_sum: Value) -> None:
        finishes = (s3_note.step != _Pass.FREE) & (s3_next.step == _Pass.FREE)
        modes = range(Mode.SPARSE + len(self._folds))
        s4_done = register(m, Cat(finishes & (s3_note.mode == mode) for mode in modes), "s4_done")
        s4_head = Cat(1, register(m, s3_note.target, "s4_target"))

        sources = {
            "narrow": (s4_done[Mode.NARROW], s5_sum[self._half :]),
            "wide": (s4_done[Mode.WIDE], s5_sum),
        }
        value = _one_of(m, sources, self.core.width, "s5")
        head = Mux(s4_done[: Mode.SPARSE], s4_head, 0)
        if self._folds:
            m.submodules.reducer = reducer = FoldReducer(self._folds)
            m.d.comb += [reducer.value.eq(s5_sum), reducer.chosen.eq(s4_done[Mode.SPARSE :])]
            reduced_head = delay(m, Mux(reducer.chosen, s4_head, 0), fold.STAGES, "reduced")
            head, value = head | reduced_head, value | reducer.result
        m.d.comb += [
            Cat(self.response.valid, self.response.target).eq(register(m, head, "s5_head")),
            self.response.value.eq(value),
        ]


def _one_of(m: Module, sources: dict[str, tuple[Value, Value]], width: int, stage: str) -> Value:
    """The value whose condition held in the last cycle, or zero if none did."""
    parts = []
    for name, (condition, value) in sources.items():
        wanted = value[:width]
        parts.append(Spread(m, condition, len(wanted), f"{stage}_{name}").mux(wanted, 0))
    return reduce(or_, parts)


def _among(step: Value, *passes: _Pass) -> Value:
    return Cat(step == candidate for candidate in passes).any()

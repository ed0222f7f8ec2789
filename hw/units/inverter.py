"""The hardware of `hw.spec.units.inverter.DivstepInverter`."""

from amaranth import Cat, Module, Mux, Signal, Value

from hw.logic.layouts import view
from hw.logic.pipeline import Ram, delay, register, register_or_zero
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.unit import SETUP_ENTRY_WORDS
from hw.spec.units.inverter import (
    FIRST_LIMB_PHASE,
    LAST_STEP_PHASE,
    LIMB_BITS,
    PLAN,
    TAKE_STAGES,
    Entry,
)
from hw.units.base import SLOT_BITS, UnitComponent
from hw.units.divsteps import Matrix, Stepper, modulus_multiple, weighted_limbs

_ONE = 1 << LIMB_BITS
"""A round divides by 2^17, so this entry keeps a number as it is."""


class Inverter(UnitComponent):
    """Keeps d * a = f * numerator and e * a = g * numerator (mod p) while g goes to 0, f to +-1.

    In a round, limb j is read in phase 1 + j and its new value is written in phase 6 + j. The
    steps for the next round start as soon as the new lowest limbs are out.
    """

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._slot = Signal(SLOT_BITS, name="slot")
        self._context = Signal(range(core.contexts), name="context")
        self._phase = Signal(PLAN.widths["last_phase"], name="phase")
        self._round = Signal(PLAN.widths["last_round"], name="round")
        self._matrix = Signal(Matrix, name="matrix")
        self._stepped = Signal(name="stepped")
        self._limb_count = -(-(core.modulus_bits + 2) // LIMB_BITS)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        phase, matrix = self._phase, self._matrix
        plan = self.stored_setup(m, "plans", PLAN.width, self._slot, Entry.PLAN)
        plan = view(PLAN, register(m, plan, "plan"))
        loading = register(m, self._round == 0, "loading")

        read_index = register(m, phase[:5], "read_index")
        reading = register(m, self.busy & (phase <= plan.last_limb), "reading")
        reading_top = register(m, phase == plan.last_limb, "reading_top")
        write_lag = FIRST_LIMB_PHASE - 1
        write_index = delay(m, read_index, write_lag, "write_index")
        writing = delay(m, reading, write_lag, "writing") | self.wipe
        writing_top = delay(m, reading_top, write_lag, "writing_top")
        writing_lowest = register(m, (phase == write_lag) | self.wipe, "writing_lowest")

        def limb_of(name: str, value: Value) -> Value:
            """The limb as a DSP takes it: only the top one has a sign."""
            limb = Cat(value, value[-1] & reading_top).as_signed()
            return register_or_zero(m, limb, reading, f"{name}_read")

        p = self._setup_limb(m, "modulus", Entry.MODULUS, read_index)
        initial = {
            "f": p,
            "g": self._queued_operand(m).word_select(read_index, LIMB_BITS),
            "d": 0,
            "e": self._setup_limb(m, "numerator", Entry.NUMERATOR, read_index),
        }
        old, new = {}, {}
        for name, start in initial.items():
            ram = Ram(m, name, LIMB_BITS, SETUP_ENTRY_WORDS)
            new[name] = Signal(LIMB_BITS, name=f"{name}_written")
            ram.write(write_index, new[name], writing)
            old[name] = limb_of(name, Mux(loading, start, ram.peek(read_index)))
        p = limb_of("p", p)

        negative, scaled = [], []
        for name in "de":
            sign, lowest = Signal(name=f"{name}_negative"), Signal(LIMB_BITS, name=f"{name}_lowest")
            with m.If(~self.busy):
                m.d.sync += sign.eq(0)
            with m.Elif(writing_top):
                m.d.sync += sign.eq(new[name][-1])
            with m.If(writing_lowest):
                m.d.sync += lowest.eq(new[name])
            negative.append(sign & (self._round != 0))
            scaled.append(
                register(m, (lowest * plan.negated_inverse)[:LIMB_BITS], f"{name}_scaled")
            )

        first = register(m, (phase == 2) | self.wipe, "first")
        choosing = register(m, (phase == 0) | self.wipe, "choosing")
        m.submodules.stepper = stepper = Stepper()
        for row, stepped, number, cofactor in zip(matrix, stepper.matrix, "fg", "de", strict=True):
            # A multiple of p clears the lowest limb. It is worked out from the stepper's own
            # matrix, which is there a cycle sooner; the fixed matrices need none.
            lows = [
                register(m, (weight[:LIMB_BITS] * low)[:LIMB_BITS], "low_product")
                for weight, low in zip(stepped, scaled, strict=True)
            ]
            low = Mux(self._stepped, register(m, (lows[0] + lows[1])[:LIMB_BITS], "low"), 0)
            # Adding p to each negative cofactor first keeps them all in (-2p, p).
            lift = register(m, Mux(negative[0], row[0], 0) + Mux(negative[1], row[1], 0), "lift")
            multiple = modulus_multiple(m, lift, low, choosing)
            numbers = [(row[0], old["f"]), (row[1], old["g"])]
            cofactors = [(row[0], old["d"]), (row[1], old["e"]), (multiple, p)]
            m.d.comb += [
                new[number].eq(weighted_limbs(m, numbers, first, number)),
                new[cofactor].eq(weighted_limbs(m, cofactors, first, cofactor)),
            ]

        stepping = (phase >= FIRST_LIMB_PHASE) & (phase < LAST_STEP_PHASE)
        m.d.comb += [
            stepper.restart.eq(
                register(m, (self._round == 0) & (phase == 1), "restart") | self.wipe
            ),
            stepper.load.eq(writing_lowest),
            stepper.step.eq(register(m, stepping, "stepping")),
            stepper.f.eq(new["f"]),
            stepper.g.eq(new["g"]),
        ]
        # Once f is +-1, its second bit is its sign.
        f_negative = Signal()
        with m.If(writing_lowest):
            m.d.sync += f_negative.eq(new["f"][1])

        self._sequence(m, plan.last_phase, plan.last_round, stepper.matrix, f_negative)
        self._keep_results(m, new["d"], write_index, writing, plan.last_limb)
        return m

    def _setup_limb(self, m: Module, name: str, entry: Entry, index: Value) -> Value:
        setup = self.setup
        ram = Ram(m, name, LIMB_BITS, SETUP_ENTRY_WORDS << SLOT_BITS)
        ram.write(Cat(setup.word, setup.slot), setup.data, setup.valid & (setup.entry == entry))
        return ram.peek(Cat(index, self._slot))

    def _queued_operand(self, m: Module) -> Value:
        request = self.request
        queue = Ram(m, "queue", len(request.a), 1 << len(self._context))
        queue.write(
            Mux(self.wipe, self._context, request.context),
            request.a,
            register(m, (request.next_op == Op.INVERT) | self.wipe, "queueing"),
        )
        return register(m, queue.peek(self._context), "operand")

    def _sequence(
        self, m: Module, last_phase: Value, last_round: Value, stepped: Value, f_negative: Value
    ) -> None:
        request, phase, round_, matrix = self.request, self._phase, self._round, self._matrix
        identity = Matrix.const([[_ONE, 0], [0, _ONE]])
        last_context = Signal.like(self._context)
        rounds_left = register(m, (last_round - round_)[: len(round_)], "rounds_left")
        round_ends = register(m, self.busy & (phase + 1 == last_phase), "round_ends")

        with m.If(self.busy):
            m.d.sync += phase.eq(phase + 1)
        with m.Else():
            m.d.sync += [phase.eq(0), round_.eq(0), self._context.eq(0), matrix.eq(identity)]
        with m.If(round_ends):
            m.d.sync += [phase.eq(0), round_.eq(round_ + 1), matrix.eq(identity)]
            m.d.sync += self._stepped.eq(0)
            with m.If(rounds_left > 2):
                m.d.sync += [matrix.eq(stepped), self._stepped.eq(1)]
            with m.Elif((rounds_left == 2) & f_negative):
                m.d.sync += matrix[0][0].eq(-_ONE)
            with m.Elif(rounds_left == 0):
                m.d.sync += [round_.eq(0), self._context.eq(self._context + 1)]
                with m.If(self._context == last_context):
                    m.d.sync += self.busy.eq(0)

        # A cycle early, so that the plan is there in phase 0.
        with m.If(request.next_op == Op.INVERT):
            m.d.sync += self._slot.eq(request.next_slot)
        with m.If(request.op == Op.INVERT):
            m.d.sync += [self.busy.eq(1), last_context.eq(request.context)]
        # A zero matrix, swept over every limb and context, clears all that is stored.
        with m.If(self.wipe):
            m.d.sync += [
                self.busy.eq(0),
                matrix.eq(0),
                self._stepped.eq(0),
                phase.eq(phase + 1),
                self._context.eq(self._context + 1),
            ]

    def _keep_results(
        self, m: Module, limb: Value, index: Value, writing: Value, last_limb: Value
    ) -> None:
        request = self.request
        s0_take = request.op == Op.TAKE
        s1_take = register(m, s0_take, "s1_take")
        s1_context = register(m, request.context, "s1_context")
        limbs = []
        for position in range(self._limb_count):
            ram = Ram(m, f"result_{position}", LIMB_BITS, 1 << len(self._context))
            ram.write(self._context, limb, writing & (index == position) | self.wipe)
            wanted = s1_take & (last_limb >= position)
            limbs.append(register_or_zero(m, ram.peek(s1_context), wanted, "s2_limb"))
        m.d.comb += self.response.value.eq(Cat(limbs))
        self.respond_after(m, TAKE_STAGES, s0_take)

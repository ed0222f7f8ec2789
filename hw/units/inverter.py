"""The hardware of `hw.spec.units.inverter.DivstepInverter`."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value

from hw.logic.layouts import view
from hw.logic.parity import with_parity
from hw.logic.pipeline import (
    RAM_BITS_PER_COPY,
    Ram,
    Spread,
    WideRam,
    copies,
    delay,
    register,
    register_or_zero,
)
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.unit import SETUP_ENTRY_WORDS
from hw.spec.units.inverter import (
    FIRST_LIMB_PHASE,
    LAST_STEP_PHASE,
    LIMB_BITS,
    PLAN,
    TAKE_STAGES,
    WIDEST_MODULUS_BITS,
    Entry,
    limbs_needed,
)
from hw.units.base import SLOT_BITS, UnitComponent
from hw.units.divsteps import Matrix, Stepper, modulus_multiple, weighted_limbs

_ONE = 1 << LIMB_BITS
"""A round divides by 2^17, so this entry keeps a number as it is."""


def _state(shape: Any, name: str) -> Any:
    """A register that the wipe clears. One follows every reset, which so has fewer loads."""
    return Signal(shape, reset_less=True, name=name)


class Inverter(UnitComponent):
    """Keeps d * a = f * numerator and e * a = g * numerator (mod p) while g goes to 0, f to +-1.

    In a round, limb j is read in phase 1 + j and its new value is written in phase 6 + j. The
    steps for the next round start as soon as the new lowest limbs are out.
    """

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._slot = _state(SLOT_BITS, "slot")
        self._context = Signal(range(core.contexts), name="context")
        self._next_context = Signal.like(self._context, name="next_context")
        self._phase = _state(PLAN.widths["last_phase"], "phase")
        self._round = _state(PLAN.widths["last_round"], "round")
        self._round_ends = Signal(name="round_ends")
        self._finishes = Signal(name="finishes")
        self._matrix = _state(Matrix, "matrix")
        self._stepped = _state(1, "stepped")
        self._limb_count = limbs_needed(min(core.modulus_bits, WIDEST_MODULUS_BITS))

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

        p = self._setup_limb(m, "modulus", Entry.MODULUS)
        initial = {
            "f": p,
            "g": self._operand_limb(m),
            "d": 0,
            "e": self._setup_limb(m, "numerator", Entry.NUMERATOR),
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
            sign, lowest = _state(1, f"{name}_negative"), _state(LIMB_BITS, f"{name}_lowest")
            with m.If(~self.busy | self._finishes):
                m.d.sync += sign.eq(0)
            with m.Elif(writing_top):
                m.d.sync += sign.eq(new[name][-1])
            with m.If(writing_lowest):
                m.d.sync += lowest.eq(new[name])
            negative.append(sign)
            # The steps take far longer, so there is time for a register in each of two DSPs.
            product = register(m, lowest * plan.negated_inverse, f"{name}_product")
            scaled.append(delay(m, product[:LIMB_BITS], 2, f"{name}_scaled"))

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
        f_negative = _state(1, "f_negative")
        with m.If(writing_lowest):
            m.d.sync += f_negative.eq(new["f"][1])

        self._sequence(m, plan.last_phase, plan.last_round, stepper.matrix, f_negative)
        self._keep_results(m, new["d"], write_index, writing, plan.last_limb)
        return m

    def _setup_limb(self, m: Module, name: str, entry: Entry) -> Value:
        """Limb j in phase 1 + j."""
        setup = self.setup
        stored = with_parity(setup.data[:LIMB_BITS])
        ram = Ram(m, name, len(stored), SETUP_ENTRY_WORDS << SLOT_BITS)
        ram.write(Cat(setup.word, setup.slot), stored, setup.valid & (setup.entry == entry))
        limb = register(m, ram.peek(Cat(self._phase[:5], self._slot)), f"{name}_limb")
        return self._checked(m, name, [limb], register(m, self._slot, f"{name}_slot"))

    def _operand_limb(self, m: Module) -> Value:
        """The operand of the context that is served: limb j in phase 1 + j."""
        request = self.request
        width = min(len(request.a), self._limb_count * LIMB_BITS)
        queue = WideRam(m, "queue", width, 1 << len(self._context))
        queue.write(
            Mux(self.wipe, self._context, request.context),
            request.a,
            register(m, (request.next_op == Op.INVERT) | self.wipe, "queueing"),
        )
        fetching = Spread(m, ~self.busy | self._round_ends, width, "fetching")
        operand = _state(width, "operand")
        m.d.sync += operand.eq(
            fetching.mux(queue.peek_next(self._next_context), operand >> LIMB_BITS)
        )
        return operand[:LIMB_BITS]

    def _sequence(
        self, m: Module, last_phase: Value, last_round: Value, stepped: Value, f_negative: Value
    ) -> None:
        request, phase, round_, matrix = self.request, self._phase, self._round, self._matrix
        identity = Matrix.const([[_ONE, 0], [0, _ONE]])
        context, round_ends, finishes = self._context, self._round_ends, self._finishes
        last_context = _state(len(context), "last_context")
        rounds_left = register(m, (last_round - round_)[: len(round_)], "rounds_left")
        ending = self.busy & (phase == register(m, (last_phase - 1)[: len(phase)], "ending_phase"))
        m.d.comb += round_ends.eq(register(m, ending, "round_ends"))
        steps_on = register(m, ending & (rounds_left > 2), "steps_on")
        negates = register(m, ending & (rounds_left == 2) & f_negative, "negates")
        m.d.comb += finishes.eq(register(m, ending & (rounds_left == 0), "finishes"))

        following = Mux(self.busy | self.wipe, context + (finishes | self.wipe), 0)
        m.d.comb += self._next_context.eq(following)
        m.d.comb += context.eq(*copies(m, self._next_context, 1, "served"))

        with m.If(self.busy):
            m.d.sync += phase.eq(phase + 1)
        with m.Else():
            m.d.sync += [phase.eq(0), round_.eq(0), matrix.eq(identity)]
        with m.If(round_ends):
            m.d.sync += [phase.eq(0), round_.eq(round_ + 1), matrix.eq(identity)]
            m.d.sync += self._stepped.eq(steps_on)
        with m.If(steps_on):
            m.d.sync += matrix.eq(stepped)
        with m.If(negates):
            m.d.sync += matrix[0][0].eq(-_ONE)
        with m.If(finishes):
            m.d.sync += round_.eq(0)
            with m.If(context == last_context):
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
            ]

    def _keep_results(
        self, m: Module, limb: Value, index: Value, writing: Value, last_limb: Value
    ) -> None:
        request = self.request
        s0_take = request.op == Op.TAKE
        s1_take = register(m, s0_take, "s1_take")
        limbs_per_copy = RAM_BITS_PER_COPY // LIMB_BITS
        count = -(-self._limb_count // limbs_per_copy)
        s1_contexts = copies(m, request.context, count, "s1_context")
        limbs = []
        for position in range(self._limb_count):
            ram = Ram(m, f"result_{position}", LIMB_BITS, 1 << len(self._context))
            ram.write(self._context, limb, writing & (index == position) | self.wipe)
            wanted = s1_take & register(m, last_limb >= position, "in_use")
            kept = ram.peek(s1_contexts[position // limbs_per_copy])
            limbs.append(register_or_zero(m, kept, wanted, "s2_limb"))
        m.d.comb += self.response.value.eq(Cat(limbs))
        self.respond_after(m, TAKE_STAGES, s0_take)

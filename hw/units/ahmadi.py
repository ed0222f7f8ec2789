"""The hardware of `hw.spec.units.ahmadi.SerialArithmetic`: one datapath, and two controllers."""

from abc import abstractmethod
from enum import Enum

from amaranth import Cat, Module, Mux, Signal, Value

from hw.logic.compressor import wire
from hw.logic.layouts import view
from hw.logic.modular import add_or_subtract, in_range
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.units.ahmadi import PLAN, Entry, SerialArithmetic
from hw.units.base import UnitComponent


class _State(Enum):
    IDLE = 0
    MULTIPLY = 1
    PRODUCT = 2
    """M holds a product that an inversion goes on with."""
    DIVIDE = 3
    REDUCE = 4
    CORRECT = 5


class _Arithmetic(UnitComponent):
    """The multiplier's two adders and the adder-subtractor's two, around registers A, B, M and X.

    A round of the multiplication is M = (M + b A + q p) / 2, where b is shifted out of B. The
    inputs of each adder default to that use, and a controller overrides them to invert.
    """

    def __init__(self, core: Core, spec: SerialArithmetic) -> None:
        super().__init__(core)
        self._spec = spec
        self._a, self._b, self._m, self._x = (
            Signal(core.width, reset_less=True, name=f"register_{name}") for name in "abmx"
        )
        self._state = Signal(_State, name="state")
        self._count = Signal(range(-2 * core.width, 2 * core.width), name="count")
        self._slot = Signal.like(self.request.slot, name="slot")

        self._addend = Signal(core.width, name="addend")
        self._sum = Signal(core.width + 1, name="sum")
        self._round = Signal(core.width, name="round")
        self._left, self._right = (Signal(core.width, name=name) for name in ("left", "right"))
        self._subtract = Signal(name="subtract")
        self._first = Signal(core.width + 1, name="first")
        self._modular = Signal(core.width, name="modular")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, state = self.request, self._state
        a, b, product, x = self._a, self._b, self._m, self._x
        idle = state == _State.IDLE
        started_slot = Signal.like(self._slot)
        m.d.comb += self._slot.eq(Mux(idle, request.slot, started_slot))
        p = wire(m, self._stored(m, Entry.MODULUS, self.core.modulus_bits), "p")
        self._plan = view(PLAN, self._stored(m, Entry.PLAN, PLAN.width))
        self._add(m, p)
        following = self._multiply(m, p)

        if not self._spec.enables:
            with m.If(idle):
                m.d.sync += [a.eq(request.a), b.eq(request.b)]
            with m.If(~self.busy):
                m.d.sync += x.eq(self._round)

        target, done = Signal.like(request.target), Signal()
        m.d.sync += done.eq(0)
        with m.If(request.op.matches(Op.MUL, Op.INVERT)):
            m.d.sync += [started_slot.eq(request.slot), target.eq(request.target)]
            self._start_product(m, request.a, request.b)
        with m.If(state == _State.MULTIPLY):
            step = self._spec.digit_bits
            m.d.sync += [product.eq(following), b.eq(b[step:]), self._count.eq(self._count - step)]
            with m.If(self._count == step):
                m.d.sync += [state.eq(Mux(self.busy, _State.PRODUCT, _State.IDLE))]
                m.d.sync += done.eq(~self.busy)
        with m.If(request.op == Op.INVERT):
            m.d.sync += self.busy.eq(1)
        self._invert(m, p)
        with m.If(self.wipe):
            m.d.sync += Cat(a, b, product, x, self._count, state, done, self.busy).eq(0)

        adds, takes = request.op.matches(Op.ADD, Op.SUB, Op.REDUCE), request.op == Op.TAKE
        m.d.comb += [
            self.response.valid.eq(adds | takes | done),
            self.response.target.eq(Mux(done, target, Mux(adds | takes, request.target, 0))),
            self.response.value.eq(Mux(done | takes, product, Mux(adds, self._modular, 0))),
        ]
        return m

    def _stored(self, m: Module, entry: Entry, width: int) -> Value:
        return self.stored_setup(m, entry.name.lower(), width, self._slot, entry)

    def _add(self, m: Module, p: Value) -> None:
        """Programs add and subtract modulo 2p. REDUCE and the controllers work modulo p."""
        request, subtract = self.request, self._subtract
        lazy = request.op.matches(Op.ADD, Op.SUB)
        first = add_or_subtract(m, Cat(self._left, 0), Cat(self._right, 0), subtract, "adder")
        modulus = Mux(lazy, p.shift_left(1), p)
        m.d.comb += [
            self._left.eq(request.a),
            self._right.eq(Mux(lazy, request.b, 0)),
            subtract.eq(request.op == Op.SUB),
            self._first.eq(first),
            self._modular.eq(in_range(m, first, subtract, modulus, "corrected")),
        ]

    def _multiply(self, m: Module, p: Value) -> Value:
        """M after this cycle's rounds."""
        m.d.comb += [
            self._addend.eq(Mux(self._b[0], self._a, 0)),
            self._sum.eq(self._m + self._addend),
            self._round.eq(self._second_adder(m, self._sum, Mux(self._sum[0], p, 0))[1:]),
        ]
        if self._spec.digit_bits == 1:
            return self._round
        total = wire(m, self._round + Mux(self._b[1], self._a, 0), "second_sum")
        return (total + Mux(total[0], p, 0))[1:]

    def _second_adder(self, m: Module, total: Value, multiple: Value) -> Value:
        return total + multiple

    def _start_product(self, m: Module, a: Value, b: Value | int) -> None:
        m.d.sync += [
            self._a.eq(a),
            self._b.eq(b),
            self._m.eq(0),
            self._count.eq(self._plan.rounds),
            self._state.eq(_State.MULTIPLY),
        ]

    def _modulo_p(self, m: Module, left: Value | int, right: Value | int, subtract: int) -> None:
        """M takes the adder-subtractor's result."""
        m.d.comb += [self._left.eq(left), self._right.eq(right), self._subtract.eq(subtract)]
        m.d.sync += self._m.eq(self._modular)

    def _finish(self, m: Module) -> None:
        m.d.sync += [self._state.eq(_State.IDLE), self.busy.eq(0)]

    @abstractmethod
    def _invert(self, m: Module, p: Value) -> None:
        """Answer INVERT: leave the inverse in M, below p, and finish."""


class FermatArithmetic(_Arithmetic):
    """Squares and multiplies along p - 2, from the top, with the base in X."""

    def _invert(self, m: Module, p: Value) -> None:
        request, state, power = self.request, self._state, self._m
        exponent = self._stored(m, Entry.EXPONENT, len(p))
        position, owes_factor = Signal(range(len(p))), Signal()

        with m.If(request.op == Op.INVERT):
            m.d.sync += [power.eq(request.a), self._x.eq(request.a), state.eq(_State.PRODUCT)]
            m.d.sync += [position.eq(self._plan.exponent_top), owes_factor.eq(0)]
        with m.If(state == _State.PRODUCT):
            with m.If(owes_factor):
                self._start_product(m, self._x, power)
                m.d.sync += owes_factor.eq(0)
            with m.Elif(position != 0):
                self._start_product(m, power, power)
                bit = exponent.shift_left(1).bit_select(position, 1)
                m.d.sync += [position.eq(position - 1), owes_factor.eq(bit)]
            with m.Else():
                m.d.sync += state.eq(_State.REDUCE)
        with m.If(state == _State.REDUCE):
            self._modulo_p(m, power, 0, subtract=0)
            self._finish(m)


class KaliskiArithmetic(_Arithmetic):
    """The Montgomery inverse, with u, v, r and s in A, B, M and X.

    A product with 1 takes the operand out of the Montgomery domain. Then k steps leave r at
    -2^k / v, and halving or doubling turns 2^k into the radix.
    """

    def _second_adder(self, m: Module, total: Value, multiple: Value) -> Value:
        """While it divides, this gives v - u instead."""
        divides = self._state == _State.DIVIDE
        left, right = Mux(divides, self._b, total), Mux(divides, ~self._a, multiple)
        return (Cat(divides, left) + Cat(divides, right))[1:]

    def _invert(self, m: Module, p: Value) -> None:
        state, excess = self._state, self._count
        u, v, r, s = self._a, self._b, self._m, self._x

        with m.If(self.request.op == Op.INVERT):
            m.d.sync += self._b.eq(1)
        with m.If(state == _State.PRODUCT):
            m.d.sync += [u.eq(p), v.eq(r), r.eq(0), s.eq(1), excess.eq(-self._plan.rounds)]
            m.d.sync += state.eq(_State.DIVIDE)
        with m.If(state == _State.DIVIDE):
            m.d.comb += [self._addend.eq(s), self._left.eq(u), self._right.eq(v)]
            m.d.comb += self._subtract.eq(1)
            with m.If(v.any()):
                self._step(m)
                m.d.sync += excess.eq(excess + 1)
            with m.Else():
                m.d.sync += state.eq(_State.REDUCE)
        with m.If(state == _State.REDUCE):
            self._modulo_p(m, r, 0, subtract=0)
            m.d.sync += state.eq(_State.CORRECT)
        with m.If(state == _State.CORRECT):
            with m.If(excess > 0):
                # B is zero by now, so a round of the multiplier halves r.
                m.d.sync += [r.eq(self._round), excess.eq(excess - 1)]
            with m.Elif(excess < 0):
                self._modulo_p(m, r, r, subtract=0)
                m.d.sync += excess.eq(excess + 1)
            with m.Else():
                self._modulo_p(m, 0, r, subtract=1)
                self._finish(m)

    def _step(self, m: Module) -> None:
        """Three adders give r + s, u - v and v - u at once."""
        u, v, r, s = self._a, self._b, self._m, self._x
        half_u_less_v, half_v_less_u = self._first[1:-1], self._round[:-1]
        u_is_larger = ~self._round[-1]  # the carry out of v - u
        with m.If(~u[0]):
            m.d.sync += [u.eq(u[1:]), s.eq(s.shift_left(1))]
        with m.Elif(~v[0]):
            m.d.sync += [v.eq(v[1:]), r.eq(r.shift_left(1))]
        with m.Elif(u_is_larger):
            m.d.sync += [u.eq(half_u_less_v), r.eq(self._sum), s.eq(s.shift_left(1))]
        with m.Else():
            m.d.sync += [v.eq(half_v_less_u), s.eq(self._sum), r.eq(r.shift_left(1))]

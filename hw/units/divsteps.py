"""The two halves of an inversion round: division steps on one limb, and their matrix on all."""

from functools import reduce
from operator import add

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw.logic.pipeline import register, register_or_zero
from hw.spec.units.inverter import LIMB_BITS

ENTRY = signed(LIMB_BITS + 2)
"""The magnitudes in a row of the matrix add up to at most 2^17."""
Row = data.ArrayLayout(ENTRY, 2)
Matrix = data.ArrayLayout(Row, 2)


class Stepper(wiring.Component):
    """Half-delta division steps, one a cycle, on the lowest limbs of f and g.

    `load` takes the limbs and resets the matrix. After 17 cycles of `step`, the matrix takes
    (f, g) to 2^17 times their next values. `restart` begins a new inversion.
    """

    def __init__(self) -> None:
        controls = {name: In(1) for name in ("restart", "load", "step")}
        super().__init__(
            {**controls, "f": In(LIMB_BITS), "g": In(LIMB_BITS), "matrix": Out(Matrix)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        f, g = (Signal(LIMB_BITS, reset_less=True, name=name) for name in "fg")
        matrix = Signal(Matrix, reset_less=True, name="steps")
        m.d.comb += self.matrix.eq(matrix)
        delta = Signal(signed(12), reset_less=True)  # less one half
        odd = g[0]
        swap = odd & (delta >= 0)

        def combined(upper: Value, lower: Value) -> Value:
            """lower - upper, lower + upper or lower, on one carry chain."""
            term = Mux(swap, ~upper, Mux(odd, upper, 0))
            return (Cat(1, lower) + Cat(swap, term))[1:]

        with m.If(self.load):
            m.d.sync += [f.eq(self.f), g.eq(self.g), matrix.eq(Matrix.const([[1, 0], [0, 1]]))]
        with m.Elif(self.step):
            m.d.sync += [
                delta.eq(Mux(swap, -delta, delta + 1)),
                f.eq(Mux(swap, g, f)),
                g.eq(combined(f, g)[1:]),
            ]
            for upper, lower in zip(*matrix, strict=True):
                m.d.sync += [
                    upper.eq(Mux(swap, lower, upper) << 1),
                    lower.eq(combined(upper, lower)),
                ]
        with m.If(self.restart):
            m.d.sync += delta.eq(0)
        return m


def weighted_limbs(m: Module, pairs: list[tuple[Value, Value]], first: Value, name: str) -> Value:
    """Stream the sum of weight * number, a limb each cycle, three cycles behind the limbs.

    `first` marks the cycle before the lowest limb's products are summed, and drops the carry.
    """
    products = [register(m, weight * limb, f"{name}_product") for weight, limb in pairs]
    # Two products add up in the DSPs' cascade.
    totals = [
        register(m, reduce(add, products[index : index + 2]), f"{name}_total")
        for index in range(0, len(products), 2)
    ]
    width = max(map(len, totals)) + 2
    carry = Signal(signed(width - LIMB_BITS), name=f"{name}_carry")
    with_carry = reduce(add, totals, carry)
    m.d.comb += carry.eq(register_or_zero(m, with_carry >> LIMB_BITS, ~first, f"{name}_high"))
    return register(m, with_carry[:LIMB_BITS], f"{name}_limb")


def modulus_multiple(m: Module, lift: Value, low: Value, enable: Value) -> Value:
    """The largest number up to `lift` whose lowest limb is `low`, kept while `enable` is low."""
    multiple = Signal(signed(len(lift) + 1), reset_less=True, name="multiple")
    with m.If(enable):
        m.d.sync += multiple.eq(Cat(low, (lift - low)[LIMB_BITS:]))
    return multiple

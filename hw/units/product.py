"""A wide product on DSP48E1 slices."""

from amaranth import Cat, Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.compressor import Term, compress
from hw.logic.pipeline import register
from hw.logic.segments import add_rows

LONG_BITS, SHORT_BITS = 24, 17
"""A DSP's unsigned operands."""


class Product(wiring.Component):
    """result = x * y + addend, one each cycle, six cycles after x and y.

    The addend comes two cycles after them. DSPs work in pairs: the first skips its middle
    register, so the cascade into the second costs no cycle and saves a third of the adder tree.
    """

    def __init__(self, width: int, result_width: int) -> None:
        super().__init__(
            {
                "x": In(width),
                "y": In(width),
                "addend": In(result_width),
                "result": Out(result_width),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        s0_x = _limbs(m, self.x, LONG_BITS, "s0_x")
        s0_y = _limbs(m, self.y, SHORT_BITS, "s0_y")

        terms = [Term(0, register(m, self.addend, "s2_addend"))]
        for i, x in enumerate(s0_x):
            for j in range(0, len(s0_y), 2):
                tile = _pair(m, x, s0_y[j : j + 2], f"tile_{i}_{j}")
                terms.append(Term(i * LONG_BITS + j * SHORT_BITS, tile))

        s2_rows = compress(m, terms, len(self.result), "s2", shallow=True)
        s3_rows = [register(m, row, "s3_row") for row in s2_rows]
        m.d.comb += self.result.eq(register(m, add_rows(m, s3_rows, "s4_sum"), "s5_sum"))
        return m


def _limbs(m: Module, value: Value, bits: int, name: str) -> list[Value]:
    return [register(m, value[start : start + bits], name) for start in range(0, len(value), bits)]


def _pair(m: Module, x: Value, ys: list[Value], name: str) -> Value:
    """x times one or two neighbouring limbs, two cycles later."""
    s1_low = register(m, x * ys[0], f"s1_{name}_low")
    if len(ys) == 1:
        return register(m, s1_low, f"s2_{name}")
    s1_high = register(m, x * ys[1], f"s1_{name}_high")
    s2_high = register(m, (s1_high + (s1_low >> SHORT_BITS))[: len(s1_high)], f"s2_{name}_high")
    return Cat(register(m, s1_low[:SHORT_BITS], f"s2_{name}_low"), s2_high)

"""The functional unit: the thesis's section 4.4 and Figure 3."""

from functools import reduce
from itertools import groupby
from operator import or_

from amaranth import Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.pipeline import register
from hw.spec.ananyi.instructions import INSTRUCTION, Mnemonic
from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.units.nist_primes import PRIMES
from hw.units.ananyi.lanes import choose

_OPS = {Mnemonic.ADD: Op.ADD, Mnemonic.SUB: Op.SUB, Mnemonic.MULT: Op.MUL, Mnemonic.INV: Op.INVERT}


class FunctionalUnit(wiring.Component):
    """The adder, the multiplier and the inverter of `nist`, behind one START and one DONE.

    select_prime, prime: reconfigure the blocks, at least two cycles before `start`.
    start, operation: begin. `a` and `b` must hold until `done`.
    reset: held for 256 cycles with zeros in `a` and `b`, it leaves nothing in the blocks.
    unreduced: `a` or `b` is not below the prime, which the blocks rely on.
    done, result: the result, for one cycle.
    """

    def __init__(self, core: Core, operand_bits: int) -> None:
        self._core = core
        super().__init__(
            {
                **dict.fromkeys(("select_prime", "start", "reset"), In(1)),
                "prime": In(INSTRUCTION.widths["prime"]),
                "operation": In(INSTRUCTION.widths["operation"]),
                **dict.fromkeys(("a", "b"), In(operand_bits)),
                **dict.fromkeys(("unreduced", "done"), Out(1)),
                "result": Out(core.modulus_bits),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        blocks = {unit.role: unit.build(self._core) for unit in self._core.units}
        inverting = blocks["inverter"].busy

        # A block is told its operation a cycle ahead. The inverter keeps its result until TAKE.
        next_op = Signal.like(blocks["inverter"].request.op)
        inverted = register(m, inverting, "was_inverting") & ~inverting
        with m.If(self.start):
            m.d.comb += next_op.eq(choose(m, self.operation, _OPS.items(), "started"))
        with m.Elif(inverted):
            m.d.comb += next_op.eq(Op.TAKE)
        op = register(m, next_op, "op")

        for role, block in blocks.items():
            m.submodules[role] = block
            m.d.comb += [
                block.setup.valid.eq(self.select_prime),
                block.setup.data.eq(self.prime),
                block.request.next_op.eq(next_op),
                block.request.op.eq(op),
                block.request.a.eq(self.a),
                block.request.b.eq(self.b),
                block.wipe.eq(self.reset),
            ]
        # A block that has no result gives zeros, which stands in for the thesis's tristate buffers.
        responses = [block.response for block in blocks.values()]
        too_large = [_at_least(self.a, p.value) | _at_least(self.b, p.value) for p in PRIMES]
        m.d.comb += [
            self.done.eq(reduce(or_, (response.valid for response in responses))),
            self.result.eq(reduce(or_, (response.value for response in responses))),
            self.unreduced.eq(choose(m, self.prime, enumerate(too_large), "too_large")),
        ]
        return m


def _at_least(value: Value, bound: int) -> Value:
    """value >= bound, with a gate for each run of the bound's bits and so no carry chain."""
    holds, low = Const(1), 0
    for bit, run in groupby(bound >> at & 1 for at in range(len(value))):
        bits = value[low : low + len(list(run))]
        holds = bits.all() & holds if bit else bits.any() | holds
        low += len(bits)
    return holds

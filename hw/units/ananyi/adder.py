"""The hardware of `hw.spec.units.ananyi.NistAdder`."""

from amaranth import Module, Mux, Signal, Value

from hw.logic.pipeline import register
from hw.spec.isa import Op
from hw.spec.units.ananyi import PART_BITS
from hw.units.ananyi.lanes import DATAPATH_BITS, NistComponent, Stage, pass_codes


class AdderComponent(NistComponent):
    """Stage 1 adds or subtracts, stage 2 applies the prime, and stage 3 keeps the one in range.

    The one guard bit is the algorithm's carry bit.
    """

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request = self.request
        starts = register(m, request.next_op.matches(Op.ADD, Op.SUB), "starts")
        subtracts = Signal()
        with m.If(starts):
            m.d.sync += subtracts.eq(request.op == Op.SUB)

        s0 = Stage(m, pass_codes(m, starts, self.requested_prime(m)), guard=1)

        def operand(value: Value, name: str) -> Value:
            high = Signal(DATAPATH_BITS, name=f"{name}_high")
            with m.If(starts | self.wipe):
                m.d.sync += high.eq(value[PART_BITS:])
            return s0.register(Mux(starts, value[:PART_BITS], high), name)

        s1_a, s1_b = operand(request.a, "s1_a"), operand(request.b, "s1_b")
        s1 = s0.following()
        s2_plain = s1.add(s1_a, s1_b, "s2_plain", subtracts)
        s2_prime = s1.register(s1.constant(lambda p: p, "s1_prime"), "s2_prime")
        s2 = s1.following()
        s3_corrected = s2.add(s2_plain, s2_prime, "s3_corrected", ~subtracts)
        s3_plain = s2.register(s2_plain, "s3_plain")

        s3 = s2.following()
        corrects = Mux(subtracts, s3.top(s3_plain), ~s3.top(s3_corrected))
        result = Mux(corrects, s3.whole(s3_corrected), s3.whole(s3_plain))
        self.respond_when(m, starts, s3.final, result)
        return m

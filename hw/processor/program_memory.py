"""The bundles, and beside each the address that follows it."""

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.layouts import struct, view
from hw.logic.parity import CHECK_CYCLES, parity_error, with_parity
from hw.logic.pipeline import Ram, delay, register
from hw.logic.redundancy import Twinned
from hw.spec import isa, registers
from hw.spec.core import Core
from hw.spec.isa import Control

InstructionWrite = wiring.Signature(
    {"valid": Out(1), "index": Out(struct(registers.INSTRUCTIONS_INDEX)), "data": Out(32)}
)

_WORDS = -(-isa.BUNDLE.width // 32)
_LUT_INPUTS = 6


class ProgramMemory(wiring.Component):
    """With `advance`, shows the next bundle a cycle later. While `parked`, that is at `resume`.

    Between a block RAM's output and its own address there is time for one LUT. So a bundle's
    control action is decoded as it is written, into three bits for each bit of the next address.
    With `condition`, `again` and a bit of `resume`, they are that LUT's six inputs.
    """

    def __init__(self, core: Core) -> None:
        self._core = core
        super().__init__(
            {
                "write": In(InstructionWrite),
                "advance": In(1),
                "parked": In(1),
                "condition": In(1),
                "again": In(1),
                "resume": In(range(core.instructions)),
                "address": Out(range(core.instructions)),
                "bundle": Out(struct(isa.BUNDLE)),
                "no_delay": Out(1),
                "repeats": Out(1),
                "in_use": In(1),
                "corrupt": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        twinned = Twinned(m)
        write, depth, bits = self.write, self._core.instructions, len(self.address)
        written_at = register(twinned, write.index.address[:bits], "written_at")
        stored = register(m, with_parity(write.data), "data")
        chosen = [
            register(twinned, write.valid & (write.index.word == word), "chosen")
            for word in range(_WORDS)
        ]
        words = []
        for word in range(_WORDS):
            ram = Ram(m, f"word_{word}", len(stored), depth)
            ram.write(written_at, stored, chosen[word])
            words.append(ram.read(self.address, self.advance))
        m.d.comb += self.bundle.eq(Cat(word[:-1] for word in words))

        decoded = register(twinned, self._decoded(stored[:-1], written_at), "decoded")
        stored = register(m, with_parity(decoded), "successor")
        ram = Ram(m, "successors", len(stored), depth)
        decoded_at = delay(twinned, written_at, 2, "decoded_at")
        ram.write(decoded_at, stored, delay(twinned, chosen[-1], 2, "decodes"))
        successor = ram.read_or_zero(self.address, self.advance, self.parked)
        m.d.comb += Cat(self.no_delay, self.repeats).eq(successor[3 * bits : -1])
        for bit in range(bits):
            taken, untaken, by_condition = successor[bit : 3 * bits : bits]
            looping = Mux(taken | untaken, Mux(self.again, taken, untaken), self.resume[bit])
            branching = Mux(self.condition, taken, untaken)
            m.d.comb += self.address[bit].eq(Mux(by_condition, branching, looping))

        wrong = parity_error(m, [*words, successor], "bundle", _LUT_INPUTS)
        wrong &= delay(m, self.in_use, CHECK_CYCLES, "in_use")
        m.d.sync += self.corrupt.eq(wrong | twinned.mismatch())
        return m

    def _decoded(self, last_word: Value, address: Value) -> Value:
        """The code of a bundle's successor, where zero means `resume`; `no_delay`; `repeats`."""
        bits = len(address)
        bundle = view(isa.BUNDLE, last_word.shift_left(32 * (_WORDS - 1)))
        control, argument = bundle.control, bundle.argument[:bits]
        following = (address + 1)[:bits]
        taken = Mux(control.matches(*(c for c in Control if c.takes_address)), argument, following)
        untaken = Mux(control.matches(Control.JUMP, Control.CALL), argument, following)
        by_condition = ~Mux(control == Control.AGAIN, taken ^ untaken, 0)
        code = Mux(control == Control.RETURN, 0, Cat(taken, untaken, by_condition))
        return Cat(code, bundle.delay == 0, bundle.argument != 0)

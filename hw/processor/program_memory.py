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
from hw.spec.isa import Control, Op

InstructionWrite = wiring.Signature(
    {"valid": Out(1), "index": Out(struct(registers.INSTRUCTIONS_INDEX)), "data": Out(32)}
)

_WORDS = -(-isa.BUNDLE.width // 32)
_OP_WORD, _OP_BIT = divmod(isa.BUNDLE.offsets["lane1"] + isa.SLOT.offsets["op"], 32)
ACTIONS = (Control.CALL, Control.RETURN, Control.LOOP, Control.AGAIN, Control.WAIT, Control.STOP)
"""The control actions that do more than choose the next address."""


class ProgramMemory(wiring.Component):
    """With `advance`, shows the next bundle a cycle later. While `parked`, that is at `resume`.

    Between a block RAM's output and its own address there is time for one LUT. So a bundle's
    control action is decoded as it is written, into three bits for each bit of the next address.
    With `condition`, `again` and a bit of `resume`, they are that LUT's six inputs. The sequencer
    has little more time, so it gets `no_delay`, `repeats`, `is_peer` and a bit for each of the
    ACTIONS.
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
                "is_peer": Out(1),
                "actions": Out(len(ACTIONS)),
                "in_use": In(1),
                "corrupt": Out(1),
            }
        )

    def does(self, action: Control) -> Value:
        """Whether the bundle has this control action."""
        return self.actions[ACTIONS.index(action)]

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
            kept = stored
            if word == _OP_WORD:
                op = write.data[_OP_BIT:][: isa.SLOT.widths["op"]]
                is_peer = register(twinned, op == Op.PEER, "is_peer")
                kept = Cat(stored[:-1], is_peer, stored[-1] ^ is_peer)
            ram = Ram(m, f"word_{word}", len(kept), depth)
            ram.write(written_at, kept, chosen[word])
            words.append(ram.read(self.address, self.advance))
        m.d.comb += [
            self.bundle.eq(Cat(word[:32] for word in words)),
            self.is_peer.eq(words[_OP_WORD][32]),
        ]

        decoded = register(
            twinned, self._decoded(write.data, write.index.address[:bits]), "decoded"
        )
        stored = register(m, with_parity(decoded), "successor")
        ram = Ram(m, "successors", len(stored), depth)
        decoded_at = register(twinned, written_at, "decoded_at")
        ram.write(decoded_at, stored, register(twinned, chosen[-1], "decodes"))
        successor = ram.read_or_zero(self.address, self.advance, self.parked)
        m.d.comb += Cat(self.no_delay, self.repeats, self.actions).eq(successor[3 * bits : -1])
        for bit in range(bits):
            taken, untaken, by_condition = successor[bit : 3 * bits : bits]
            looping = Mux(taken | untaken, Mux(self.again, taken, untaken), self.resume[bit])
            branching = Mux(self.condition, taken, untaken)
            m.d.comb += self.address[bit].eq(Mux(by_condition, branching, looping))

        wrong = parity_error(m, [*words, successor], "bundle")
        wrong &= delay(m, self.in_use, CHECK_CYCLES, "in_use")
        m.d.sync += self.corrupt.eq(wrong | twinned.mismatch())
        return m

    def _decoded(self, last_word: Value, address: Value) -> Value:
        """The code of a bundle's successor, where zero means `resume`, and then the other bits."""
        bits = len(address)
        bundle = view(isa.BUNDLE, last_word.shift_left(32 * (_WORDS - 1)))
        control, argument = bundle.control, bundle.argument[:bits]
        following = (address + 1)[:bits]
        taken = Mux(control.matches(*(c for c in Control if c.takes_address)), argument, following)
        untaken = Mux(control.matches(Control.JUMP, Control.CALL), argument, following)
        by_condition = ~Mux(control == Control.AGAIN, taken ^ untaken, 0)
        code = Mux(control == Control.RETURN, 0, Cat(taken, untaken, by_condition))
        return Cat(code, bundle.delay == 0, bundle.argument != 0, *(control == a for a in ACTIONS))

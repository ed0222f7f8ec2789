"""The ports that every unit has."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.parity import CHECK_CYCLES, parity_error, with_parity
from hw.logic.pipeline import RAM_BITS_PER_COPY, Ram, copies, delay
from hw.spec import isa
from hw.spec.core import Core
from hw.spec.unit import SETUP_ENTRIES, SETUP_ENTRY_WORDS

SLOT_BITS = isa.SLOT.widths["modulus"]


def request_signature(core: Core) -> wiring.Signature:
    """An operation and its operands, all from registers. `op` is NOP in idle cycles.

    The `next_` members show the following cycle's values, to register controls from.
    """
    return wiring.Signature(
        {
            "op": Out(isa.SLOT.widths["op"]),
            "next_op": Out(isa.SLOT.widths["op"]),
            "slot": Out(SLOT_BITS),
            "next_slot": Out(SLOT_BITS),
            "context": Out(range(core.contexts)),
            "target": Out(range(core.data_entries)),
            "immediate": Out(isa.BUNDLE.widths["immediate"]),
            "turn": Out(isa.BUNDLE.widths["argument"]),
            "a": Out(core.width),
            "b": Out(core.width),
            "c": Out(max(core.addend_bits, isa.DIGIT_BITS)),
        }
    )


def response_signature(core: Core) -> wiring.Signature:
    """A result for the request's `target`. All zero unless `valid`: a lane ORs its units."""
    return wiring.Signature(
        {"valid": Out(1), "target": Out(range(core.data_entries)), "value": Out(core.width)}
    )


SetupWrite = wiring.Signature(
    {
        "valid": Out(1),
        "slot": Out(SLOT_BITS),
        "entry": Out(range(SETUP_ENTRIES)),
        "word": Out(range(SETUP_ENTRY_WORDS)),
        "data": Out(32),
        "parity": Out(1),
    }
)
"""One bus word of the unit's setup for the modulus in `slot`."""

ISSUED = {
    "issued_immediate": In(isa.BUNDLE.widths["immediate"]),
    "issued_turn": In(isa.BUNDLE.widths["argument"]),
    "next_immediate": In(isa.BUNDLE.widths["immediate"]),
    "parity": Out(1),
}
"""For the built-in units: the request's `immediate` and `turn`, READ_CYCLES or one cycle early.

A cycle after a response, `parity` is what its parity had to be. Otherwise it is zero.
"""


class UnitComponent(wiring.Component):
    """The base of every unit.

    `wipe` stays high for at least 256 cycles while the operands are zero. After that, nothing
    that came from an earlier operand may be left in the unit. `busy` is for operations that
    signal when they are done: high from the cycle after the request until results can be taken.
    `corrupt` has a bit for each slot, which `stored_setup` raises if a word fails its parity.
    `damaged` is for a unit that checks itself: a cycle of it ends the run as CORRUPT.
    """

    def __init__(self, core: Core, **members: wiring.Member) -> None:
        self.core = core
        super().__init__(
            {
                "request": In(request_signature(core)),
                "response": Out(response_signature(core)),
                "setup": In(SetupWrite),
                "wipe": In(1),
                "busy": Out(1),
                "corrupt": Out(isa.MODULUS_SLOTS),
                "damaged": Out(1),
                **members,
            }
        )

    def respond_after(self, m: Module, cycles: int, accepted: Value) -> None:
        """Drive the response's `valid` and `target` for a fixed latency."""
        target = self.request.target & accepted.replicate(len(self.request.target))
        m.d.comb += [
            self.response.valid.eq(delay(m, accepted, cycles, "valid")),
            self.response.target.eq(delay(m, target, cycles, "target")),
        ]

    def stored_setup(
        self, m: Module, name: str, width: int, slot: Value, entry: Value | int
    ) -> Value:
        """The low `width` bits of a setup entry, in this cycle."""
        address = self._setup_address(m, name, slot, entry)
        return self._setup_words(m, name, width, [address] * -(-width // RAM_BITS_PER_COPY))

    def next_setup(
        self, m: Module, name: str, width: int, slot: Value, entry: Value | int
    ) -> Value:
        """As `stored_setup`, a cycle after `slot` and `entry`, which are spread meanwhile."""
        address = self._setup_address(m, name, slot, entry)
        addresses = copies(m, address, -(-width // RAM_BITS_PER_COPY), f"{name}_address")
        return self._setup_words(m, name, width, addresses)

    def _setup_address(self, m: Module, name: str, slot: Value, entry: Value | int) -> Value:
        wanted = Signal.like(self.setup.entry, name=f"{name}_entry")
        m.d.comb += wanted.eq(entry)
        return Cat(wanted, slot, Const(0, SLOT_BITS))[: len(wanted) + SLOT_BITS]

    def _setup_words(self, m: Module, name: str, width: int, addresses: Sequence[Value]) -> Value:
        setup, words = self.setup, []
        for word, start in enumerate(range(0, width, 32)):
            kept = setup.data[: width - start]
            stored = Cat(kept, setup.parity) if len(kept) == 32 else with_parity(kept)
            ram = Ram(m, f"{name}_{word}", len(stored), SETUP_ENTRIES << SLOT_BITS)
            ram.write(Cat(setup.entry, setup.slot), stored, setup.valid & (setup.word == word))
            words.append(ram.peek(addresses[start // RAM_BITS_PER_COPY]))
        return self._checked(m, name, words, addresses[0][-SLOT_BITS:])

    def _checked(self, m: Module, name: str, words: Sequence[Value], slot: Value) -> Value:
        """Setup words without their parity bits. A paper's units stay as published, unguarded."""
        if self.core.scalar_method is None:
            checked_slot = delay(m, slot, CHECK_CYCLES, f"{name}_slot")
            with m.If(parity_error(m, words, name)):
                m.d.comb += self.corrupt.bit_select(checked_slot, 1).eq(1)
        return Cat(word[:-1] for word in words)

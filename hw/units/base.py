"""The ports that every unit has."""

from collections.abc import Sequence

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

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
    }
)
"""One bus word of the unit's setup for the modulus in `slot`."""


class UnitComponent(wiring.Component):
    """The base of every unit.

    `wipe` stays high for at least 256 cycles while the operands are zero. After that, nothing
    that came from an earlier operand may be left in the unit. `busy` is for operations that
    signal when they are done: high from the cycle after the request until results can be taken.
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
        return Cat(wanted, slot)

    def _setup_words(self, m: Module, name: str, width: int, addresses: Sequence[Value]) -> Value:
        setup, words = self.setup, []
        for word, start in enumerate(range(0, width, 32)):
            ram = Ram(m, f"{name}_{word}", min(32, width - start), SETUP_ENTRIES << SLOT_BITS)
            ram.write(Cat(setup.entry, setup.slot), setup.data, setup.valid & (setup.word == word))
            words.append(ram.peek(addresses[start // RAM_BITS_PER_COPY]))
        return Cat(words)

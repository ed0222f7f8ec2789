"""The boundaries between the AXI logic and the processor."""

from amaranth import Cat, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.spec import registers
from hw.spec.registers import Register

WORD_ADDRESS_BITS = (registers.SPAN // 4 - 1).bit_length()
WINDOW_INDEX_BITS = (registers.JOBS.words - 1).bit_length()
REGIONS = (
    *(registers.CONTROL, registers.JOBS, registers.RESULTS, registers.MODULI),
    *(registers.INSTRUCTIONS, registers.DATA, registers.TABLE, registers.KEYS),
)
"""An access's `region` counts these from 1. It is 0 between them."""


def _within(address: Value, window: registers.Window) -> Value:
    bits = (window.words - 1).bit_length()
    return address[bits:] == window.offset // 4 >> bits


def region_of(address: Value) -> Value:
    """Give the `region` of a word's address."""
    region = Value.cast(0)
    for number, window in enumerate(REGIONS, 1):
        region |= Mux(_within(address, window), number, 0)
    return region


def is_setup(address: Value) -> Value:
    """Say whether a word's address holds part of what the core would run."""
    resident = (registers.MODULI, registers.INSTRUCTIONS, registers.TABLE)
    describes = address.matches(Register.PROGRAM // 4, Register.SHAPE // 4)
    return describes | Cat(_within(address, window) for window in resident).any()


Access = wiring.Signature(
    {
        "valid": Out(1),
        "ready": In(1),
        "write": Out(1),
        "whole": Out(1),
        "address": Out(WORD_ADDRESS_BITS),
        "region": Out(range(len(REGIONS) + 1)),
        "is_setup": Out(1),
        "write_data": Out(32),
        "parity": Out(1),
        "corrupt": Out(1),
        "read_valid": In(1),
        "read_data": In(32),
    }
)
"""One 32-bit access, as the AXI slave sees it. Every output comes from a register or a vote.

A request holds still until `valid & ready`. A write is then complete; `whole` marks a valid one
whose strobes were all set. A read is answered by one cycle of `read_valid`, at least a cycle later,
and no other request is made until then. In other cycles `read_data` is zero. `is_setup` is never
set for a read. `parity` is that of `write_data` as it came in. `corrupt` says that a bit of an
address has flipped.
"""

Transfer = wiring.Signature(
    {
        "start": Out(1),
        "store": Out(1),
        "address": Out(32),
        "words": Out(WINDOW_INDEX_BITS + 1),
        "abort": Out(1),
        "busy": In(1),
        "error": In(1),
        "corrupt": In(1),
        "index": In(WINDOW_INDEX_BITS),
        "fetched_valid": In(1),
        "fetched": In(32),
        "to_store": Out(32),
    }
)
"""A copy between memory and a window, as the job engine sees it.

One cycle of `start`, while not `busy`, copies `words` words (at least one) between the aligned
byte `address` and indices 0 and up. `busy` is high from the next cycle until every burst has
closed. A fetch shows each word with `fetched_valid` and its `index`. A store shows an `index`
and finds that word in `to_store` one cycle later. After an error response, or a cycle of
`abort`, no new burst opens. `error` holds from the response until the next `start`.
`corrupt` says that `busy` has flipped.
"""

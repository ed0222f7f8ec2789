"""The boundaries between the AXI logic and the processor."""

from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.spec import registers

WORD_ADDRESS_BITS = (registers.SPAN // 4 - 1).bit_length()
WINDOW_INDEX_BITS = (registers.JOBS.words - 1).bit_length()

Access = wiring.Signature(
    {
        "valid": Out(1),
        "ready": In(1),
        "write": Out(1),
        "partial": Out(1),
        "address": Out(WORD_ADDRESS_BITS),
        "write_data": Out(32),
        "read_valid": In(1),
        "read_data": In(32),
    }
)
"""One 32-bit access, as the AXI slave sees it. Every output comes straight from a register.

A request holds still until `valid & ready`. A write is then complete; `partial` marks one whose
strobes were not all set. A read is answered by one cycle of `read_valid`, at least a cycle
later, and no other request is made until then.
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
"""

"""How the AXI master cuts a copy into bursts, and how long the copy takes in simulation."""

BURST_WORDS = 16
"""AXI3's limit. Bursts end at multiples of this many words, so none crosses a 4 KB boundary."""

OPEN_BURSTS = 4
"""Bursts that may await their answer at once: enough to hide MEMORY_LATENCY."""

BURST_PLAN_CYCLES = 2
"""To work out a burst's length, after the start or after the last burst's address."""

STORE_HOLD = 4
"""Cycles that a store waits before its first burst, in which a check can still abort it."""

MEMORY_LATENCY = 40
"""Cycles from a read's address to its first word, and from a write's last word to its response.

An assumption, not a measurement: 280 ns at 142.9 MHz. The DDR3 access itself takes under 50 ns.
The rest allows for the protocol converter, the HP port's clock crossings and queues, and the
memory controller's arbitration.
"""


def transfer_cycles(address: int, words: int, store: bool, latency: int = MEMORY_LATENCY) -> int:
    """Cycles that the master is busy with a copy, given a memory that never stalls."""
    closed: list[int] = []
    opened = 1 + (STORE_HOLD if store else BURST_PLAN_CYCLES)
    room = BURST_WORDS - address // 4 % BURST_WORDS
    while words:
        beats = min(words, room)
        if len(closed) >= OPEN_BURSTS:
            opened = max(opened, closed[-OPEN_BURSTS] + 2)
        if store:
            # A word takes two cycles from its index to the bus.
            closed.append(opened + beats + 2 + latency)
            opened += max(beats + 2, 2 + BURST_PLAN_CYCLES)
        else:
            # The words of one burst queue behind those of the last.
            closed.append(max([opened + latency, *closed[-1:]]) + beats)
            opened += 2 + BURST_PLAN_CYCLES
        words -= beats
        room = BURST_WORDS
    return max(closed, default=0) + 1

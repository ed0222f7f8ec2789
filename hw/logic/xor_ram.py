"""A memory of single bits with two write ports."""

from collections.abc import Sequence

from amaranth import Cat, Module, Value

from hw.logic.pipeline import Ram


class XorRam:
    """LUT RAM in which an entry is the XOR of two bits, so that each bit has one writer.

    A write is an address, a bit and an enable. The two may share an address only with `clear`,
    which makes them write zeros.
    """

    def __init__(
        self,
        m: Module,
        name: str,
        depth: int,
        writes: Sequence[tuple[Value, Value | int, Value]],
        clear: Value,
    ) -> None:
        self._halves = [Ram(m, f"{name}_{port}", 1, depth) for port in range(2)]
        for port, (address, bit, enable) in enumerate(writes):
            other = self._halves[1 - port].peek(address)
            self._halves[port].write(address, (other ^ bit) & ~clear, enable)

    def halves(self, address: Value) -> Value:
        """The two bits whose XOR is the entry, in this cycle."""
        return Cat(half.peek(address) for half in self._halves)

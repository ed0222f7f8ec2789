"""Pipeline registers and small memories."""

from amaranth import Cat, Module, Mux, Shape, Signal, Value
from amaranth.lib.memory import Memory

LOADS_PER_COPY = 64
RAM_BITS_PER_COPY = 96
"""A LUT RAM's read address has one load for every two bits."""
_DEEPEST_LUT_RAM = 64


def register(m: Module, value: Value, name: str) -> Signal:
    """`value`, a cycle later. It has no reset, so that DSPs and block RAMs can absorb it."""
    held = Signal(Value.cast(value).shape(), reset_less=True, name=name)
    m.d.sync += held.eq(value)
    return held


def register_or_zero(m: Module, value: Value, keep: Value, name: str) -> Signal:
    """As `register`, but zero unless `keep`. The flip-flop's reset pin does this for free."""
    held = register(m, value, name)
    with m.If(~keep):
        m.d.sync += held.eq(0)
    return held


def register_when(m: Module, value: Value, enable: Value, name: str) -> Signal:
    """As `register`, but it keeps what it has unless `enable`."""
    held = Signal(Value.cast(value).shape(), reset_less=True, name=name)
    with m.If(enable):
        m.d.sync += held.eq(value)
    return held


def delay(m: Module, value: Value, cycles: int, name: str) -> Value:
    """Give a value so many cycles later."""
    for cycle in range(1, cycles + 1):
        value = register(m, value, f"{name}_{cycle}")
    return value


def copies(m: Module, value: Value, count: int, name: str) -> list[Signal]:
    """`count` registers that each hold `value` a cycle later, and that synthesis may not merge."""
    shape = Value.cast(value).shape()
    held = [Signal(shape, reset_less=True, name=name, attrs={"keep": "true"}) for _ in range(count)]
    m.d.sync += [each.eq(value) for each in held]
    return held


class Spread:
    """One bit, a cycle later, in enough copies to steer values of up to `width` bits.

    `loads` is the number of LUTs that it reaches for each bit of such a value.
    """

    def __init__(self, m: Module, bit: Value, width: int, name: str, loads: int = 1) -> None:
        self._m = m
        self._span = LOADS_PER_COPY // loads
        self._copies = copies(m, bit, -(-width // self._span), name)

    def at(self, position: int) -> Signal:
        """The copy that serves this bit of a wide value."""
        return self._copies[position // self._span]

    def mux(self, if_set: Value | int, if_clear: Value | int) -> Value:
        one, other = Value.cast(if_set), Value.cast(if_clear)
        return Cat(
            Mux(self.at(part.start), one[part], other[part])
            for part in self._parts(max(len(one), len(other)))
        )

    def register_unless(self, value: Value, name: str, m: Module | None = None) -> Value:
        """`value` a cycle later, or zero if the bit is set. It drives the flip-flops' reset.

        The register belongs to `m`, if that is not to be the module of the copies.
        """
        m = self._m if m is None else m
        held = register(m, value, name)
        for part in self._parts(len(held)):
            with m.If(self.at(part.start)):
                m.d.sync += held[part].eq(0)
        return held

    def _parts(self, width: int) -> list[slice]:
        return [slice(start, start + self._span) for start in range(0, width, self._span)]


class Ram:
    """A memory with one write port, and a copy for each reader.

    It always names its `ram_style`. Left to itself, Vivado may put a memory that is peeked at a
    registered address into block RAM, which returns anything for an address being written.
    """

    def __init__(self, m: Module, name: str, shape: Shape | int, depth: int) -> None:
        self._m = m
        style = "block" if depth > _DEEPEST_LUT_RAM else "distributed"
        self._memory = m.submodules[name] = Memory(
            shape=shape, depth=depth, init=[], attrs={"ram_style": style}
        )

    def write(self, address: Value, data: Value, enable: Value) -> None:
        port = self._memory.write_port()
        self._m.d.comb += [port.addr.eq(address), port.data.eq(data), port.en.eq(enable)]

    def peek(self, address: Value) -> Value:
        """The entry in this cycle, which makes it LUT RAM."""
        self._memory.attrs["ram_style"] = "distributed"
        port = self._memory.read_port(domain="comb")
        self._m.d.comb += port.addr.eq(address)
        return port.data

    def read(self, address: Value, enable: Value | int = 1) -> Value:
        """The entry a cycle later, which must go unused if this cycle writes it."""
        port = self._memory.read_port()
        self._m.d.comb += [port.addr.eq(address), port.en.eq(enable)]
        return port.data

    def read_or_zero(self, address: Value, enable: Value, clear: Value) -> Value:
        """As `read`, but zero after `clear`. A block RAM's output has a reset for this."""
        port = self._memory.read_port(domain="comb")
        self._m.d.comb += port.addr.eq(address)
        held = register_when(self._m, port.data, enable, "entry")
        with self._m.If(clear):
            self._m.d.sync += held.eq(0)
        return held


class WideRam:
    """LUT RAM that is too wide for one read address to reach all of it."""

    def __init__(self, m: Module, name: str, width: int, depth: int) -> None:
        self._m, self._name = m, name
        self._parts = {
            start: Ram(m, f"{name}_{start}", min(RAM_BITS_PER_COPY, width - start), depth)
            for start in range(0, width, RAM_BITS_PER_COPY)
        }

    def write(self, address: Value, data: Value, enable: Value) -> None:
        """Write an entry at the end of this cycle."""
        for start, ram in self._parts.items():
            ram.write(address, data[start : start + RAM_BITS_PER_COPY], enable)

    def peek_next(self, address: Value) -> Value:
        """The entry that last cycle's `address` names, as it is in this cycle."""
        addresses = copies(self._m, address, len(self._parts), f"{self._name}_address")
        return Cat(ram.peek(at) for ram, at in zip(self._parts.values(), addresses, strict=True))

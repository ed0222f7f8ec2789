"""Pipeline registers and small memories."""

from amaranth import Module, Shape, Signal, Value
from amaranth.lib.memory import Memory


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


def delay(m: Module, value: Value, cycles: int, name: str) -> Value:
    for cycle in range(1, cycles + 1):
        value = register(m, value, f"{name}_{cycle}")
    return value


class Ram:
    """A memory with one write port, and a copy for each reader."""

    def __init__(self, m: Module, name: str, shape: Shape | int, depth: int) -> None:
        self._m = m
        self._memory = m.submodules[name] = Memory(shape=shape, depth=depth, init=[])

    def write(self, address: Value, data: Value, enable: Value) -> None:
        port = self._memory.write_port()
        self._m.d.comb += [port.addr.eq(address), port.data.eq(data), port.en.eq(enable)]

    def peek(self, address: Value) -> Value:
        """The entry in this cycle, which makes it LUT RAM."""
        port = self._memory.read_port(domain="comb")
        self._m.d.comb += port.addr.eq(address)
        return port.data

    def read(self, address: Value, enable: Value | int = 1) -> Value:
        """The entry a cycle later, as it was before this cycle's write."""
        port = self._memory.read_port()
        self._m.d.comb += [port.addr.eq(address), port.en.eq(enable)]
        return port.data

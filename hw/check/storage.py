"""Everything in a design that holds a value from one cycle to the next."""

from collections.abc import Iterator

from amaranth import Fragment, Value
from amaranth.hdl import MemoryInstance


def storage(fragment: Fragment) -> Iterator[tuple[str, Value]]:
    """Each register and each row of a memory, with its name. Amaranth has no public list."""
    if isinstance(fragment, MemoryInstance):
        data = fragment._data
        yield from ((data.name, Value.cast(data[row])) for row in range(data.depth))
        yield from (
            (data.name, port._data) for port in fragment._read_ports if port._domain != "comb"
        )
    for domain, statements in fragment.statements.items():
        if domain != "comb":
            yield from ((signal.name, signal) for signal in statements._lhs_signals())
    for part, *_ in fragment.subfragments:
        yield from storage(part)

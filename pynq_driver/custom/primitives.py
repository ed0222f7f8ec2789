"""What a user's function has in place of Python's branches, loops and lists."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from hw.spec import isa
from pynq_driver.common.arguments import as_integer
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.primes import as_prime
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.redundancy import agreed
from pynq_driver.crypto.formulas.roots import square_root
from pynq_driver.custom.points import Point
from pynq_driver.custom.scope import as_flag, scope, traced
from pynq_driver.custom.values import ZERO_DIVISOR
from pynq_driver.engine.compiler import graph, language
from pynq_driver.engine.compiler.calls import call
from pynq_driver.engine.compiler.language import Element, Field, Word
from pynq_driver.errors import InvalidProgram

_MOST_TURNS = 1 << isa.BUNDLE.widths["argument"]
_MOST_ENTRIES = 1 << isa.DIGIT_BITS


def field(modulus: int | str | Curve) -> Field:
    """The integers modulo a further prime. Call the result on a Word or an integer."""
    return Field(as_prime(modulus))


def select(flag: Word, if_set: Any, if_clear: Any) -> Any:
    """One of two values or points, or of two tuples of them, in the same time for either."""
    if isinstance(if_set, tuple | list):
        if not isinstance(if_clear, tuple | list) or len(if_set) != len(if_clear):
            raise InvalidProgram("select needs two values, or two tuples of one length")
        return tuple(select(flag, *pair) for pair in zip(if_set, if_clear, strict=True))
    if isinstance(if_set, Point):
        other = if_set._beside(if_clear)._coordinates
        return Point(if_set._group, select(flag, if_set._coordinates, other))
    return language.select(as_flag(flag), traced(if_set, if_clear), traced(if_clear, if_set))


def repeat(count: int, step: Callable[..., Any], *state: Any) -> Any:
    """A loop on the core: replace `state` by `step(*state)`, with turns from `count - 1` to 0."""
    if isinstance(count, Word | Element):
        raise InvalidProgram("a loop's count cannot be traced: take the most turns, and select")
    if not 0 <= as_integer("a loop's count", count, InvalidProgram) <= _MOST_TURNS:
        raise InvalidProgram(f"a loop has 0 to {_MOST_TURNS} turns: nest two for more")

    def flat_step(*values: Any) -> list[Any]:
        variables = _regrouped(values, state)
        following = several(step(*variables))
        if len(following) != len(variables):
            raise InvalidProgram(
                f"a loop's step takes {len(variables)} values, and returns {len(following)}"
            )
        return list(_flattened(following, variables))

    final = _regrouped(language.repeat(int(count), flat_step, *_flattened(state, state)), state)
    return final[0] if len(final) == 1 else final


def fault_if(flag: Word, bits: int = 1) -> None:
    """Let the program run to its end, and then raise `ProgramFault` in place of any output."""
    if not isinstance(bits, int) or not 0 < bits < ZERO_DIVISOR:
        raise InvalidProgram(f"a program's own fault bits are 1 to {ZERO_DIVISOR - 1}")
    language.fault_if(as_flag(flag), bits)


def twice(compute: Callable[[], Word | Element]) -> Any:
    """Compute a Word or an element twice. If the two differ, the call raises `HardwareError`."""
    first = traced(compute())
    return call(lambda *both: [agreed(*both)], first, traced(compute(), first))[0]


def sqrt(value: Element) -> tuple[Element, Word]:
    """Give a square root, and a flag that is set if the element has one."""
    element = value if isinstance(value, Element) else scope().field(value)
    root = square_root(element)
    return root, (root * root).equals(element)


class Table:
    """Up to 128 constants, of which `table[k]` reads one in the same time for every Word k.

    They are elements of `field`, by default the program's. A job fails if k lies past the end.
    """

    def __init__(self, values: Iterable[int], field: Field | None = None) -> None:
        self._values = [as_integer("an entry", each) for each in islice(values, _MOST_ENTRIES + 1)]
        if not 0 < len(self._values) <= _MOST_ENTRIES:
            raise InvalidProgram(f"a table has 1 to {_MOST_ENTRIES} entries: select among several")
        self._field = field

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, index: Word | Element | int) -> Element:
        field, count = self._field or scope().field, len(self)
        if not isinstance(index, Word | Element):
            return field(self._values[index])
        width = max(1, (count - 1).bit_length())
        entries = [each % field.modulus for each in self._values] + [0] * ((1 << width) - count)
        table = graph.Table(tuple(entries), width)

        def read(word: Word) -> list[Element]:
            inside = word.digit(width).equals(word)
            if count < 1 << width:
                below = Word.constant(0)
                for bit in range(width):  # Compare with the count, from the lowest bit up.
                    clear = ~word.bit(bit)
                    below = clear | below if count >> bit & 1 else clear & below
                inside &= below
            language.fault_unless(inside, Fault.BAD_POINT)
            return [field.lookup(table, word)]

        return call(read, index.residue() if isinstance(index, Element) else index)[0]


def several(values: Any) -> Sequence[Any]:
    """Read what a function returns as a sequence."""
    return () if values is None else values if isinstance(values, tuple | list) else (values,)


def _flattened(values: Sequence[Any], likes: Sequence[Any]) -> Iterator[Any]:
    for value, like in zip(values, likes, strict=True):
        if isinstance(like, Point):
            yield from like._beside(value)._coordinates
        else:
            yield traced(value, like)


def _regrouped(values: Sequence[Any], likes: Sequence[Any]) -> tuple[Any, ...]:
    rest = iter(values)
    return tuple(
        Point(like._group, list(islice(rest, len(like._coordinates))))
        if isinstance(like, Point)
        else next(rest)
        for like in likes
    )

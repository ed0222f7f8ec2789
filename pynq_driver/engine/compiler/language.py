"""The values that formulas are written in. Using them inside `trace` records a routine.

Only `when` branches on a value. Without it, a routine takes the same steps for every input.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from opcode import opname
from typing import Any, NoReturn, TypeVar, cast

from hw.spec.isa import DIGIT_IMMEDIATE
from hw.spec.polynomials import Polynomial, field_size
from pynq_driver.engine.compiler.graph import Digit, Graph, Kind, Loop, Node, Table
from pynq_driver.engine.compiler.routine import Routine, Target
from pynq_driver.errors import InvalidProgram

_SHORTEST_LOOP = 6
_body: ContextVar[list[Node | Loop]] = ContextVar("body")
_target: ContextVar[Target | None] = ContextVar("target", default=None)


def _record(kind: Kind, *values: _Traced, modulus: int | None = None, detail: Any = None) -> Node:
    node = Node(kind, tuple(value._node for value in values), modulus, detail)
    if (body := _body.get(None)) is None:
        raise InvalidProgram("a traced value is used outside the program that it belongs to")
    body.append(node)
    return node


@contextmanager
def _recording() -> Iterator[list[Node | Loop]]:
    body: list[Node | Loop] = []
    token = _body.set(body)
    try:
        yield body
    finally:
        _body.reset(token)


@dataclass(frozen=True, eq=False, repr=False)
class _Traced:
    _node: Node

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: its value is not known until the program runs>"

    def __bool__(self) -> NoReturn:
        raise InvalidProgram("a program cannot branch on a traced value: use select")

    def _has_no_order(self, other: object) -> NoReturn:
        raise InvalidProgram("traced values cannot be ordered: use == or their bits, and select")

    __lt__ = __le__ = __gt__ = __ge__ = _has_no_order

    def __int__(self) -> NoReturn:
        raise InvalidProgram("a traced value cannot become a Python number: return it instead")

    __float__ = __int__

    def __index__(self) -> NoReturn:
        # Only the caller's instruction tells an index from a count.
        caller = sys._getframe(1)
        if "CALL" in opname[caller.f_code.co_code[caller.f_lasti]]:
            raise InvalidProgram("a traced value cannot be a count: loop with ecc.repeat")
        raise InvalidProgram("a traced value cannot index a list: use ecc.Table or ecc.select")

    def equals(self, other: Any) -> Word:
        raise NotImplementedError

    # These give flags. Python's own would compare identities, and so take a branch in silence.
    def __eq__(self, other: Any) -> Any:
        return self.equals(other)

    def __ne__(self, other: Any) -> Any:
        return ~self.equals(other)

    __hash__ = object.__hash__


class Compound:
    """A value made of traced ones, such as a point, which handles its own products with them."""


class Word(_Traced):
    """A plain integer. As a flag, it is true when odd."""

    @staticmethod
    def constant(value: int) -> Word:
        """Make a word with a fixed value."""
        if not isinstance(value, int) or value < 0:
            raise InvalidProgram("a Word's constant is an integer from 0 up")
        return Word(_record(Kind.CONSTANT, detail=value))

    def equals(self, other: Word | int) -> Word:
        """Give a flag that is set if the two integers are equal."""
        other = other if isinstance(other, Word) else Word.constant(other)
        return Word(_record(Kind.EQUAL, self, other))

    def bit(self, index: int | None = None) -> Word:
        """Give one bit as a flag.

        Without an index, the bit that the innermost loop's turn numbers.
        """
        return self.digit(1, step=1) if index is None else self.digit(1, offset=index)

    def digit(self, width: int, *, step: int = 0, offset: int = 0, mirrored: bool = False) -> Word:
        """`width` bits from bit `offset + turn * step`, inverted by the next bit if `mirrored`."""
        for name, value in (("width", width), ("step", step), ("offset", offset)):
            most = 1 << DIGIT_IMMEDIATE.widths[name]
            if not isinstance(value, int) or not 0 <= value < most:
                raise InvalidProgram(f"a digit's {name} is a Python integer below {most}")
        return Word(_record(Kind.DIGIT, self, detail=Digit(width, step, offset, mirrored)))

    def __and__(self, other: Word) -> Word:
        return select(self, other, self)

    def __or__(self, other: Word) -> Word:
        return select(self, self, other)

    def _has_no_arithmetic(self, other: object) -> Any:
        if isinstance(other, Element | Compound):
            return NotImplemented
        raise InvalidProgram(
            "a Word has no arithmetic: read it with bit or digit, or use it with a field element"
        )

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _has_no_arithmetic
    __lshift__ = __rshift__ = __mod__ = __floordiv__ = _has_no_arithmetic

    def __invert__(self) -> Word:
        return select(self, Word.constant(0), Word.constant(1))

    def __xor__(self, other: Word) -> Word:
        return select(self, ~other, other)


@dataclass(frozen=True)
class Field:
    """The integers modulo an odd prime or, if the modulus is a `Polynomial`, GF(2^m).

    There an integer's bits are coefficients, and a Word brings only its low m bits.
    """

    modulus: int

    @property
    def binary(self) -> bool:
        return isinstance(self.modulus, Polynomial)

    @property
    def size(self) -> int:
        return field_size(self.modulus)

    def __call__(self, value: Word | Element | int) -> Element:
        if isinstance(value, Word):
            return Element(_record(Kind.ENTER, value, modulus=self.modulus))
        if isinstance(value, int):
            if self.binary and not 0 <= value < self.size:
                raise InvalidProgram("a constant of GF(2^m) has at most m bits, and no sign")
            return Element(
                _record(Kind.CONSTANT, modulus=self.modulus, detail=value % self.modulus)
            )
        if not isinstance(value, Element):
            raise InvalidProgram(f"a field element cannot be made from a {type(value).__name__}")
        if value.field != self:
            raise InvalidProgram("elements of two fields meet: move one across with residue()")
        return value

    def lookup(self, table: Table, index: Word, row: int = 0) -> Element:
        """The entry at `index` in the table's row `row + turn`."""
        return Element(_record(Kind.LOOKUP, index, modulus=self.modulus, detail=(table, row)))


class Element(_Traced):
    """A member of a `Field`. Python integers mix with it as constants."""

    @property
    def field(self) -> Field:
        """The field that it belongs to."""
        assert self._node.modulus is not None
        return Field(self._node.modulus)

    def _apply(self, kind: Kind, *operands: Element | int) -> Node:
        return _record(kind, *map(self.field, operands), modulus=self._node.modulus)

    def _is_constant(self, value: int) -> bool:
        return self._node.kind is Kind.CONSTANT and self._node.detail == value

    def __add__(self, other: Element | int) -> Element:
        other = self.field(other)
        if self._is_constant(0) or other._is_constant(0):
            return other if self._is_constant(0) else self
        return Element(self._apply(Kind.ADD, self, other))

    def __sub__(self, other: Element | int) -> Element:
        other = self.field(other)
        return self if other._is_constant(0) else Element(self._apply(Kind.SUB, self, other))

    def __rsub__(self, other: int) -> Element:
        return self.field(other) - self

    def __neg__(self) -> Element:
        return 0 - self

    def __mul__(self, other: Element | int) -> Element:
        if isinstance(other, Compound):
            return NotImplemented
        other = self.field(other)
        for factor, rest in ((self, other), (other, self)):
            if factor._is_constant(0):
                return factor
            if factor._is_constant(1):
                return rest
            if factor._is_constant(2) and not self.field.binary:
                return rest + rest
            if factor._is_constant(3) and not self.field.binary:
                return rest + rest + rest
        return Element(self._apply(Kind.MUL, self, other))

    def __truediv__(self, other: Element | int) -> Element:
        """A zero divisor gives zero."""
        if self._is_constant(1):
            return self.field(other).inverse()
        return Element(self._apply(Kind.DIVIDE, self, other))

    __radd__ = __add__
    __rmul__ = __mul__

    def __rtruediv__(self, other: int) -> Element:
        return self.field(other) / self

    def __mod__(self, modulus: int) -> Element:
        if not isinstance(modulus, int) or modulus != self.field.modulus:
            raise InvalidProgram("an element can be reduced only by its own modulus")
        return self

    def __pow__(self, exponent: int, modulus: int | None = None) -> Element:
        """Square and multiply, for a public exponent. A long run of equal bits is a loop."""
        if modulus is not None:
            return (self % modulus) ** exponent
        if not isinstance(exponent, int):
            raise InvalidProgram("an exponent must be a Python integer: use repeat for a Word's")
        if exponent <= 0:
            return self.inverse() ** -exponent if exponent else self.field(1)
        steps = {"0": lambda x: [x * x], "1": lambda x: [x * x * self]}
        power = self
        for bit, run in groupby(f"{exponent:b}"[1:]):
            if (length := len(list(run))) >= _SHORTEST_LOOP:
                (power,) = repeat(length, steps[bit], power)
            else:
                for _ in range(length):
                    (power,) = steps[bit](power)
        return power

    def start_inverse(self) -> Callable[[], Element]:
        """Invert beside the work that follows, until the returned function is called.

        One runs at a time in each of the core's inverters. Zero gives zero.
        """
        return self._start_inverse(allows_zero=True)

    def _start_inverse(self, allows_zero: bool) -> Callable[[], Element]:
        """A user's program gets a fault for zero, unless the node's detail allows it."""
        started = Element(_record(Kind.INVERT, self, modulus=_field_of(self), detail=allows_zero))
        return lambda: Element(self._apply(Kind.TAKE, started))

    def inverse(self) -> Element:
        """Give its inverse. Zero gives zero."""
        return self._start_inverse(allows_zero=False)()

    def equals(self, other: Element | int) -> Word:
        """Give a flag that is set if the two elements are equal."""
        return (self - other).is_zero()

    def is_zero(self) -> Word:
        """Give a flag that is set if it is zero."""
        return Word(self._apply(Kind.IS_ZERO, self))

    def residue(self) -> Word:
        """The least non-negative one."""
        return Word(self._apply(Kind.LEAVE, self))


Value = TypeVar("Value", Word, Element)


def _field_of(value: _Traced) -> int | None:
    return value._node.modulus if isinstance(value, Element) else None


def select(flag: Word, if_set: Value, if_clear: Value) -> Value:
    """Choose between two values by a flag, in the same time either way."""
    if not isinstance(if_set, _Traced) or not isinstance(if_clear, _Traced):
        raise InvalidProgram("&, | and ^ join two flags: for a Word's bits, use bit or digit")
    if _field_of(if_set) != _field_of(if_clear):
        raise InvalidProgram("select needs two values of the same field")
    return type(if_set)(_record(Kind.SELECT, if_set, if_clear, flag, modulus=_field_of(if_set)))


def unconverted(word: Word, modulus: int) -> Element:
    """Read a word as a field element, with no conversion.

    For the compiler's own use: a word that already holds an element as the core does.
    """
    return Element(_record(Kind.UNCONVERTED, word, modulus=modulus))


def of_peer(element: Element, otherwise: Element, *, keep: int, flip: int) -> Element:
    """Read a value from another job of the same group.

    For the compiler's own use: the element of the job in context `(own & keep) ^ flip`.
    """
    detail = {"keep": keep, "flip": flip}
    return Element(
        _record(Kind.PEER, element, otherwise, modulus=_field_of(element), detail=detail)
    )


def compress(chaining: Word, high: Word, low: Word) -> Word:
    """Give SHA-256's next chaining value, for a block in two halves. Each has 256 bits."""
    return Word(_record(Kind.COMPRESS, chaining, high, low))


def slot_value(slot: Word, part: int) -> Word:
    """Read one value of a key slot. Only a routine that is `keyed` may."""
    return Word(_record(Kind.KEY, slot, detail=part))


def fault_if(flag: Word, bits: int) -> None:
    """Mark the job. It runs to its end, and then gives its fault bits and no outputs."""
    _record(Kind.FAULT, flag, detail=(bits, 1))


def fault_unless(flag: Word, bits: int) -> None:
    """Mark the job with fault bits if a flag is clear."""
    _record(Kind.FAULT, flag, detail=(bits, 0))


def beside_last_inversion(check: Callable[[], object]) -> None:
    """Trace a check into the wait for the last inversion so far, where it takes no time.

    It may read only values that were made before that inversion's result was taken.
    """
    body = _body.get()
    takes = [at for at, step in enumerate(body) if getattr(step, "kind", None) is Kind.TAKE]
    with _recording() as steps:
        check()
    place = takes[-1] if takes else len(body)
    body[place:place] = steps


def repeat(count: int, step: Callable[..., Sequence[Value]], *state: Value) -> tuple[Value, ...]:
    """Replace `state` by `step(*state)`, `count` times. The turn counts down to 0."""
    if count == 0:
        return state
    return _nest(count, None, step, state)


def when(flag: Word, step: Callable[..., Sequence[Value]], *state: Value) -> tuple[Value, ...]:
    """Replace `state` by `step(*state)` if the flag is set. The time taken shows the flag."""
    return _nest(1, flag._node, step, state)


def _nest(
    count: int, flag: Node | None, step: Callable[..., Sequence[Value]], state: Sequence[Value]
) -> tuple[Value, ...]:
    variables = tuple(type(value)(Node(Kind.CARRIED, modulus=_field_of(value))) for value in state)
    with _recording() as body:
        following = step(*variables)
    if list(map(_field_of, following)) != list(map(_field_of, state)):
        raise InvalidProgram("a loop's step must return values of the kinds that it takes")
    nodes = [tuple(value._node for value in values) for values in (variables, state, following)]
    _body.get().append(Loop(count, nodes[0], nodes[1], tuple(body), nodes[2], flag))
    return variables


def trace(
    function: Callable[..., Sequence[Word | Element]],
    *,
    name: str,
    inputs: int,
    bits: int,
    secret: bool,
    field: Field | None = None,
) -> Routine:
    """Record a function from Words to Words now. A subroutine may take Elements of a `field`."""
    graph = _graph(function, inputs, field)
    return Routine(
        name=name, inputs=inputs, outputs=len(graph.results), bits=bits, secret=secret, graph=graph
    )


def target() -> Target | None:
    """What the formula is being traced for. It is None for the host's integers."""
    return _target.get()


@lru_cache(maxsize=64)
def graph_of(routine: Routine, chosen: Target | None = None) -> Graph:
    """A routine's operations for a target, traced if need be."""
    if routine.formula is None:
        return cast(Graph, routine.graph)
    token = _target.set(chosen)
    try:
        graph = _graph(routine.formula, routine.inputs)
    finally:
        _target.reset(token)
    if len(graph.results) != routine.outputs:
        raise InvalidProgram(
            f"{routine.name} declares {routine.outputs} outputs, and returns {len(graph.results)}"
        )
    return graph


def _graph(
    function: Callable[..., Sequence[Any]], inputs: int, field: Field | None = None
) -> Graph:
    modulus = field.modulus if field else None
    parameters = tuple(Node(Kind.INPUT, modulus=modulus) for _ in range(inputs))
    kind = Element if field else Word
    with _recording() as body:
        results = tuple(result._node for result in function(*map(kind, parameters)))
    return Graph(parameters, tuple(body), results)

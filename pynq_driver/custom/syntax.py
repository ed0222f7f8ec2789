"""Assembly text as labels, statements and operands, each with its place in the source."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from operator import attrgetter

from pynq_driver.common.text import decode_text
from pynq_driver.errors import AssemblyError, InvalidProgram

_COMMENT = "(;|#|//).*"
_TOKEN = re.compile(
    rf"(?P<space>\s+)|(?P<comment>{_COMMENT})|(?P<number>[0-9]\w*)"
    r"|(?P<name>[PBKpbk]-[0-9]{3}(\.\w+)?\b|\.?[^\W\d][\w.]*)|(?P<mark>\*\*|[-+*^(),:=|])"
)
MOST_BYTES = 2_000_000
"""Of assembly or of a program file. The largest program that a core can hold needs under half."""
LONGEST_NAME = 100
_MOST_TOKENS = 200_000
_LARGEST_BITS = 4096
_DEEPEST = 32


@dataclass(frozen=True)
class Token:
    """A word, number or sign of assembly, with its place in the source."""

    kind: str
    text: str
    line: int
    column: int

    @property
    def shown(self) -> str:
        """For a message. Only a number can be longer than this."""
        return self.text if len(self.text) <= LONGEST_NAME else f"{self.text[:20]}..."

    def error(self, cause: str) -> AssemblyError:
        return AssemblyError(self.line, self.column, cause)


@dataclass(frozen=True)
class Operand:
    """`key=value:kind`, of which only the value is needed."""

    value: Sequence[Token]
    key: Token | None = None
    kind: Token | None = None

    @property
    def name(self) -> str | None:
        first = self.value[0]
        return first.text if len(self.value) == 1 and first.kind == "name" else None

    def error(self, cause: str) -> AssemblyError:
        return self.value[0].error(cause)

    def number(self, names: Mapping[str, int]) -> int:
        return _Expression(self.value, names).whole()


@dataclass(frozen=True)
class Statement:
    """One instruction or directive."""

    head: Token
    tokens: Sequence[Token]

    @property
    def operands(self) -> list[Operand]:
        return operands_of(self.tokens)


@dataclass(frozen=True)
class Line:
    """A line of assembly, with its labels."""

    labels: list[Token]
    statements: list[Statement]
    """More than one make a bundle."""


def check_size(source: str | bytes) -> None:
    """Refuse a source that is too large to be a program."""
    if len(source) > MOST_BYTES:
        raise InvalidProgram(
            f"this is too large to be a program: the limit is {MOST_BYTES:,} bytes"
        )


def decode(source: str | bytes) -> str:
    """Turn a saved source into text with plain line ends."""
    return re.sub(r"\r\n?", "\n", decode_text(source))


def parse(text: str) -> Iterator[Line]:
    """Cut assembly into lines and statements."""
    for _, group in groupby(_all_tokens(text), key=attrgetter("line")):
        tokens, at = list(group), 0
        while at + 1 < len(tokens) and tokens[at].kind == "name" and tokens[at + 1].text == ":":
            at += 2
        labels, tokens = tokens[:at:2], tokens[at:]
        statements = [
            Statement(head, rest) for head, *rest in _split(tokens, "|", "an instruction")
        ]
        for statement in statements:
            if statement.head.kind != "name":
                raise statement.head.error(f"expected an instruction, not {statement.head.shown!r}")
        yield Line(labels, statements)


def without_comments(text: str) -> str:
    """Remove the comments from assembly."""
    return re.sub(_COMMENT, "", text)


def evaluate(expression: str) -> int:
    """The value of an expression as assembly has them, such as 2^255 - 19."""
    if without_comments(expression) != expression or not expression.strip():
        raise AssemblyError(1, 1, "expected a number")
    return _Expression(list(_all_tokens(expression)), {}).whole()


def operands_of(tokens: Sequence[Token]) -> list[Operand]:
    """Group a statement's tokens into operands."""
    operands = []
    for value in _split(tokens, ",", "an operand"):
        key = kind = None
        if len(value) > 2 and value[1].text == "=":
            key, value = value[0], value[2:]
        if len(value) > 2 and value[-2].text == ":":
            kind, value = value[-1], value[:-2]
        if len(value) > 1 and "mark" not in (value[0].kind, value[1].kind):
            raise value[1].error(f"a comma is missing before {value[1].shown}")
        operands.append(Operand(value, key, kind))
    return operands


def _all_tokens(text: str) -> Iterator[Token]:
    lines = enumerate(text.split("\n"), 1)
    tokens = (token for number, line in lines if line for token in _tokens(line, number))
    yield from islice(tokens, _MOST_TOKENS)
    if extra := next(tokens, None):
        raise extra.error(f"the source has more than {_MOST_TOKENS:,} names, numbers and marks")


def _tokens(line: str, number: int) -> Iterator[Token]:
    position = 0
    while position < len(line):
        match = _TOKEN.match(line, position)
        if match is None:
            raise AssemblyError(number, position + 1, f"unexpected character {line[position]!r}")
        if match.lastgroup not in ("space", "comment"):
            token = Token(str(match.lastgroup), match[0], number, position + 1)
            if token.kind == "name" and len(token.text) > LONGEST_NAME:
                raise token.error(f"a name has at most {LONGEST_NAME} characters")
            yield token
        position = match.end()


def _split(tokens: Sequence[Token], mark: str, what: str) -> list[list[Token]]:
    groups: list[list[Token]] = [[]]
    for token in tokens:
        if token.text != mark:
            groups[-1].append(token)
        elif not groups[-1]:
            raise token.error(f"{what} is missing before '{mark}'")
        else:
            groups.append([])
    if tokens and not groups[-1]:
        raise tokens[-1].error(f"{what} is missing after '{mark}'")
    return groups if tokens else []


class _Expression:
    """Integers and named values under + - * and powers, which are written ^ or **."""

    def __init__(self, tokens: Sequence[Token], names: Mapping[str, int]) -> None:
        self._rest, self._names, self._last = list(reversed(tokens)), names, tokens[0]

    def whole(self) -> int:
        value = self._sum(0)
        if self._rest:
            raise self._rest[-1].error(f"unexpected {self._rest[-1].shown!r}")
        return value

    def _takes(self, *marks: str) -> bool:
        if found := bool(self._rest) and self._rest[-1].text in marks:
            self._last = self._rest.pop()
        return found

    def _sum(self, depth: int) -> int:
        value = self._product(depth)
        while self._takes("+", "-"):
            value += (1 if self._last.text == "+" else -1) * self._product(depth)
            self._check_size(value.bit_length())
        return value

    def _product(self, depth: int) -> int:
        value = self._power(depth)
        while self._takes("*"):
            value *= self._power(depth)
            self._check_size(value.bit_length())
        return value

    def _power(self, depth: int) -> int:
        if depth > _DEEPEST:
            raise self._last.error("this value is nested too deeply")
        if self._takes("-"):
            return -self._power(depth + 1)
        value = self._atom(depth)
        if self._takes("^", "**"):
            if (exponent := self._power(depth + 1)) < 0:
                raise self._last.error("an exponent must not be negative")
            self._check_size(value.bit_length() * exponent)
            value **= exponent
        return value

    def _atom(self, depth: int) -> int:
        if self._takes("("):
            value = self._sum(depth + 1)
            if not self._takes(")"):
                raise self._last.error("a ')' is missing after this")
            return value
        if not self._rest:
            raise self._last.error(f"a value is missing after {self._last.text!r}")
        token = self._last = self._rest.pop()
        if token.kind == "number":
            self._check_size(len(token.text))
            try:
                value = int(token.text, 10 if token.text.isdigit() else 0)
            except ValueError:
                raise token.error(f"{token.shown} is not a number") from None
            self._check_size(value.bit_length())
            return value
        if token.text not in self._names:
            raise token.error(f"expected a number or the name of a .const, not {token.text!r}")
        return self._names[token.text]

    def _check_size(self, bits: int) -> None:
        if bits > _LARGEST_BITS:
            raise self._last.error(f"this value is too large: the limit is {_LARGEST_BITS} bits")

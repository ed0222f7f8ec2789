"""Checks on the arguments that callers give."""

import operator
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Any

from pynq_driver.errors import InvalidArgument, InvalidProgram

BytesLike = bytes | bytearray | memoryview


def as_integer(name: str, value: Any, error: type[InvalidArgument] = InvalidArgument) -> int:
    """Check that an argument is an integer, and give it as an `int`."""
    try:
        return operator.index(value)
    except InvalidProgram:
        raise InvalidProgram(
            f"{name} must be known now, and a traced value is not: a device's methods cannot run "
            "inside a program, so compute with its points and elements"
        ) from None
    except TypeError:
        raise error(f"{name} must be an integer, not {type(value).__name__}") from None


def one_of(option: str, value: Any, choices: Collection[str]) -> str:
    """Check that an option is one of its choices, in any case, and give it in lower case."""
    if not isinstance(value, str) or value.lower() not in choices:
        raise InvalidArgument(f"{option} is {value!r}: choose from {', '.join(choices)}")
    return value.lower()


def iterate(name: str, items: Iterable[Any]) -> Iterator[Any]:
    """Begin to read a batch's items."""
    # One message is iterable too, and would fail byte by byte.
    if not isinstance(items, str | BytesLike):
        try:
            return iter(items)
        except TypeError:
            pass
    raise InvalidArgument(f"{name} must be an iterable of items, not {type(items).__name__}")


def in_step(**columns: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    """Read several iterables side by side.

    Like `zip`, but refusing unequal lengths. No Python code runs for each item.
    """
    first, *others = [iterate(name, column) for name, column in columns.items()]

    def refusal() -> Iterator[Any]:
        raise InvalidArgument(f"{' and '.join(columns)} differ in number")
        yield

    def leftovers() -> Iterator[Any]:
        for _ in chain(*others):
            yield from refusal()

    return chain(
        zip(first, *(chain(each, refusal()) for each in others), strict=False), leftovers()
    )

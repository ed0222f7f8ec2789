"""Checks on the arguments that callers give."""

import operator
from collections.abc import Collection
from typing import Any

from pynq_driver.errors import InvalidArgument

BytesLike = bytes | bytearray | memoryview


def as_integer(name: str, value: Any, error: type[InvalidArgument] = InvalidArgument) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise error(f"{name} must be an integer, not {type(value).__name__}") from None


def one_of(option: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value.lower() not in choices:
        raise InvalidArgument(f"{option} is {value!r}: choose from {', '.join(choices)}")
    return value.lower()

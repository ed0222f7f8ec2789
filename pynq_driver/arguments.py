"""Checks on the arguments that callers give."""

import operator
from collections.abc import Collection
from typing import Any

from hw.spec.polynomials import Polynomial
from pynq_driver.curves import Curve, get_curve
from pynq_driver.curves.checks import check_prime
from pynq_driver.errors import InvalidArgument, InvalidCurve


def as_integer(name: str, value: Any, error: type[InvalidArgument] = InvalidArgument) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise error(f"{name} must be an integer, not {type(value).__name__}") from None


def as_prime(value: Any) -> int:
    """A curve, or its name, stands for its field's prime."""
    named = isinstance(value, str | Curve)
    value = get_curve(value).p if named else value
    if isinstance(value, Polynomial):
        raise InvalidArgument("the modulus must be a prime, not a binary field's polynomial")
    if named:
        return value
    p = as_integer("the modulus", value)
    try:
        check_prime("the modulus", p, above=2)
    except InvalidCurve as error:
        raise InvalidArgument(str(error)) from None
    return p


def one_of(option: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value.lower() not in choices:
        raise InvalidArgument(f"{option} is {value!r}: choose from {', '.join(choices)}")
    return value.lower()

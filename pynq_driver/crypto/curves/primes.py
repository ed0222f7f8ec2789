"""A prime field, as callers name it."""

from typing import Any

from hw.spec.polynomials import Polynomial
from pynq_driver.common.arguments import as_integer
from pynq_driver.crypto.curves.checks import check_prime
from pynq_driver.crypto.curves.curve import Curve
from pynq_driver.crypto.curves.named import get_curve
from pynq_driver.errors import InvalidArgument, InvalidCurve


def as_prime(value: Any) -> int:
    """The odd prime that a caller gave. A curve, or its name, stands for its field's."""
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

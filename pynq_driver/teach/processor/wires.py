"""A number with only those operators that are cheap in hardware."""

import operator
from collections.abc import Callable
from typing import Any, NoReturn

from pynq_driver.teach.exercises import Wrong

_ALLOWED = ("add", "sub", "mul", "and", "or", "xor", "lshift", "rshift")
_FORBIDDEN = {"mod": "%", "floordiv": "//", "truediv": "/", "divmod": "divmod", "pow": "a power"}


class Wires:
    """It is no `int`, so that no conversion can lead round the operators that it refuses."""

    def __init__(self, value: int) -> None:
        self.value = value

    def __repr__(self) -> str:
        return repr(self.value)


class Comparable(Wires):
    """Wires that may also be compared, which gives a flag for a multiplexer."""

    def __bool__(self) -> bool:
        return bool(self.value)

    def __neg__(self) -> "Comparable":
        return Comparable(-self.value)

    def __invert__(self) -> "Comparable":
        return Comparable(~self.value)


def plain(value: Any) -> Any:
    """The number on some wires, or any other value as it is."""
    return value.value if isinstance(value, Wires) else value


def _allowed(name: str, reflected: bool) -> Callable[[Wires, Any], Wires]:
    def apply(wires: Wires, other: Any) -> Wires:
        operands = wires.value, plain(other)
        return type(wires)(getattr(operator, f"__{name}__")(*operands[:: -1 if reflected else 1]))

    return apply


def _forbidden(what: str) -> Callable[..., NoReturn]:
    def refuse(wires: Wires, *_operands: Any) -> NoReturn:
        also = ", comparisons, Mux" * isinstance(wires, Comparable)
        raise Wrong(
            f"It uses {what} on the value, and should use only &, >>, <<{also}, +, - and *."
        )

    return refuse


for _prefix in ("", "r"):
    for _name in _ALLOWED:
        setattr(Wires, f"__{_prefix}{_name}__", _allowed(_name, bool(_prefix)))
    for _name, _sign in _FORBIDDEN.items():
        setattr(Wires, f"__{_prefix}{_name}__", _forbidden(_sign))
for _name in ("lt", "le", "gt", "ge", "bool"):
    setattr(Wires, f"__{_name}__", _forbidden("a comparison"))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Comparable, f"__{_name}__", _allowed(_name, reflected=False))
for _name in ("int", "index"):
    setattr(Wires, f"__{_name}__", _forbidden("a conversion"))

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


def _allowed(name: str, reflected: bool) -> Callable[[Wires, Any], Wires]:
    def apply(wires: Wires, other: Any) -> Wires:
        operands = wires.value, other.value if isinstance(other, Wires) else other
        return Wires(getattr(operator, f"__{name}__")(*operands[:: -1 if reflected else 1]))

    return apply


def _forbidden(what: str) -> Callable[..., NoReturn]:
    def refuse(*_operands: Any) -> NoReturn:
        raise Wrong(f"It uses {what} on the value, and should use only &, >>, <<, +, - and *.")

    return refuse


for _prefix in ("", "r"):
    for _name in _ALLOWED:
        setattr(Wires, f"__{_prefix}{_name}__", _allowed(_name, bool(_prefix)))
    for _name, _sign in _FORBIDDEN.items():
        setattr(Wires, f"__{_prefix}{_name}__", _forbidden(_sign))
for _name in ("lt", "le", "gt", "ge", "bool"):
    setattr(Wires, f"__{_name}__", _forbidden("a comparison"))
for _name in ("int", "index"):
    setattr(Wires, f"__{_name}__", _forbidden("a conversion"))

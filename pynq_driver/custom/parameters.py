"""The parameters of a user's function: what callers pass for each, and what the function gets."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pynq_driver.crypto.formulas import edwards
from pynq_driver.crypto.schemes.ed25519 import ED25519
from pynq_driver.crypto.schemes.ed25519.signing import expanded
from pynq_driver.crypto.schemes.families import family_of
from pynq_driver.crypto.schemes.family import PrivateHalf, PublicHalf
from pynq_driver.crypto.schemes.x25519 import clamped
from pynq_driver.custom.group_laws import WeierstrassLaw
from pynq_driver.custom.points import CurveGroup, checked_scalar
from pynq_driver.engine.compiler.evaluate import evaluate
from pynq_driver.engine.compiler.language import Element, Field, Word, trace
from pynq_driver.errors import InvalidKey, InvalidProgram


class Scalar(Element):
    """As a parameter's annotation: an element modulo the order of the program's curve."""


class Parameter(NamedTuple):
    """One parameter, which is one or two of a job's inputs."""

    name: str
    inputs: tuple[str, ...]
    traced: Callable[..., Any]
    """Takes a Word for each input to the value that the function gets."""
    integers: Callable[[Any], Sequence[Any]] | None = None
    """Takes the caller's argument to the inputs, unless it is the one integer itself."""
    is_key: bool = False


def parameters_of(
    function: Callable[..., Any], field: Field, group: Callable[[], CurveGroup]
) -> list[Parameter]:
    """Read a function's signature. `group` gives the program's curve, or raises if it has none."""
    given = inspect.signature(function).parameters.values()
    if any(each.kind not in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD) for each in given):
        raise InvalidProgram("a program's parameters are positional, and fixed in number")
    return [_parameter(each.name, each.annotation, field, group) for each in given]


def _parameter(
    name: str, annotation: Any, field: Field, group_of: Callable[[], CurveGroup]
) -> Parameter:
    # Under `from __future__ import annotations` it is text.
    kind = getattr(annotation, "__name__", str(annotation)).rpartition(".")[2]
    if kind == "Word":
        return Parameter(name, (name,), lambda word: word)
    if kind == "X25519PrivateKey":
        return Parameter(
            name, (name,), lambda word: word, lambda key: [clamped(_secret(key, "X25519"))], True
        )
    if kind not in ("Scalar", "Point", "PrivateKey", "Ed25519PrivateKey"):
        return Parameter(name, (name,), field)
    group = group_of()
    curve = group._law.curve if isinstance(group._law, WeierstrassLaw) else "Ed25519"
    if kind == "Point":
        inputs = f"{name}_x", f"{name}_y"
        return Parameter(name, inputs, group.point, lambda given: _coordinates(name, given, curve))

    def scalar(word: Word) -> Element:
        return checked_scalar(group.scalars, word)

    def integers(key: Any) -> list[int]:
        value = _secret(key, curve)
        return [expanded(value)[0] if curve == "Ed25519" else value]

    is_key = kind != "Scalar"
    return Parameter(name, (name,), scalar, integers if is_key else None, is_key)


def _secret(key: Any, curve: Any) -> Any:
    if not isinstance(key, PrivateHalf):
        raise InvalidKey(f"the program takes a private key here, not a {type(key).__name__}")
    _check_family(key._secret.family, curve)
    return key._secret.export()


def _coordinates(name: str, given: Any, curve: Any) -> Sequence[Any]:
    if isinstance(given, PublicHalf):
        _check_family(given._family, curve)
        return _decoded(given._value) if given._family is ED25519 else given._value
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InvalidKey(f"{name} is a public key or (x, y), not a {type(given).__name__}")
    return given


def _check_family(family: Any, curve: Any) -> None:
    wanted = family_of(curve)
    if getattr(family, "curve", family) != getattr(wanted, "curve", wanted):
        raise InvalidKey(f"the key is on {family.name}, and the program on {wanted.name}")


def _decoded(public: bytes) -> tuple[int, int]:
    """An Ed25519 public key's x and y. The job checks them."""
    odd, y = divmod(int.from_bytes(public, "little"), 1 << 255)

    def x_for(y: Word, odd: Word) -> list[Word]:
        return [edwards.x_for(edwards.FIELD(y), odd).residue()]

    return evaluate(trace(x_for, name="x", inputs=2, bits=256, secret=False), (y, odd))[1][0], y

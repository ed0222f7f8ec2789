"""The text that a build hash is taken of. Overlays and program files hold such hashes."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from hw.spec import isa


def record(kind: str, parameters: Mapping[str, str]) -> str:
    """Write a part of a description from the texts of its parameters."""
    return f"{kind}({', '.join(f'{name}={text}' for name, text in parameters.items())})"


def sequence(texts: list[str]) -> str:
    """Write several parts in their order."""
    return f"({', '.join(texts)}{',' * (len(texts) == 1)})"


def literal(value: object) -> str:
    """Write a number, a flag or a word. Only a user's unit has values of other types."""
    if type(value) in (int, bool):
        return str(value)
    if type(value) is tuple:
        return sequence([literal(each) for each in value])
    return repr(value)


def unit_record(unit: Any) -> str:
    """Write a unit as its class's name and its fields, but for those declared with `repr=False`."""
    shown = (each.name for each in fields(unit) if each.repr)
    parameters = {name: literal(getattr(unit, name)) for name in shown}
    return record(type(unit).__qualname__, parameters)


def digest(description: str) -> int:
    """Hash a core's description to the 32 bits of its BUILD_HASH register."""
    text = f"{isa.ISA_VERSION} {description}"
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:4], "little")

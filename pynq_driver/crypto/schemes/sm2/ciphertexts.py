"""The three layouts of an SM2 ciphertext."""

from contextlib import suppress
from typing import ClassVar, NamedTuple

from asn1crypto import core

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.curves.points import as_point, encode_point
from pynq_driver.crypto.schemes.der import within_limits
from pynq_driver.errors import InvalidArgument, InvalidKey

CIPHERTEXT_FORMATS = ("der", "c1c3c2", "c1c2c3")
_C3_BYTES = 32


class Parts(NamedTuple):
    """The three parts of an SM2 ciphertext."""

    c1: Point
    """The ephemeral point."""
    c2: bytes
    """The masked message."""
    c3: bytes
    """The hash that checks it."""


class _Der(core.Sequence):
    _fields: ClassVar = [
        ("x", core.Integer),
        ("y", core.Integer),
        ("c3", core.OctetString),
        ("c2", core.OctetString),
    ]


def choose_layout(format: str | None) -> str:
    """Check the format that a user named."""
    if not isinstance(format, str) or format.lower() not in CIPHERTEXT_FORMATS:
        raise InvalidArgument(
            "SM2 needs the ciphertext's format (--format): der as in OpenSSL, c1c3c2 or c1c2c3"
        )
    return format.lower()


def join(curve: Curve, parts: Parts, layout: str) -> bytes:
    """Write a ciphertext in one layout."""
    c1, c2, c3 = parts
    if layout == "der":
        return _Der({"x": c1[0], "y": c1[1], "c3": c3, "c2": c2}).dump()
    return encode_point(curve, c1) + (c3 + c2 if layout == "c1c3c2" else c2 + c3)


def split(curve: Curve, ciphertext: bytes, layout: str) -> Parts | None:
    """Cut a ciphertext into its parts.

    None unless it has this layout, with a point of the curve and a message.
    """
    parts = _split_der(curve, ciphertext) if layout == "der" else _split(curve, ciphertext, layout)
    return parts if parts and parts.c2 and len(parts.c3) == _C3_BYTES else None


def _split_der(curve: Curve, ciphertext: bytes) -> Parts | None:
    if not within_limits(ciphertext, most_elements=1 + len(_Der._fields)):
        return None
    # asn1crypto raises errors of many kinds.
    with suppress(Exception):
        fields = _Der.load(ciphertext, strict=True)
        # Some writers leave out the zero that keeps an integer positive, or pad to full width.
        point = [int.from_bytes(fields[name].contents, "big") for name in "xy"]
        if len(fields) == len(_Der._fields):
            return Parts(as_point(curve, point), bytes(fields["c2"]), bytes(fields["c3"]))
    return None


def _split(curve: Curve, ciphertext: bytes, layout: str) -> Parts | None:
    size = curve.field_bytes
    # Many libraries drop the point's first byte. Random bytes can pass for a compressed one, so
    # that is tried last.
    for prefix, length in ((b"", 1 + 2 * size), (b"\x04", 2 * size), (b"", 1 + size)):
        with suppress(InvalidKey):
            c1, rest = as_point(curve, prefix + ciphertext[:length]), ciphertext[length:]
            if layout == "c1c3c2":
                return Parts(c1, rest[_C3_BYTES:], rest[:_C3_BYTES])
            return Parts(c1, rest[:-_C3_BYTES], rest[-_C3_BYTES:])
    return None

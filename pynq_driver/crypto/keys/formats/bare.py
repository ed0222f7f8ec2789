"""Bare keys: a point or a scalar alone, in a file that does not say which curve it is on."""

import re

from pynq_driver.common.spelling import spelled_bytes, spelling_of
from pynq_driver.crypto.curves import curve_names, get_curve
from pynq_driver.errors import InvalidKey

_START_OF_A_KEY_FILE = re.compile(rb"\x30(\x81.|\x82..|[^\x81\x82])(\x02\x01|\x30.\x06)", re.DOTALL)


class NoKeyFound(InvalidKey):
    """The file has no structure that holds a key. It may be a bare one."""


def bare_bytes(contents: bytes) -> bytes | None:
    """The bytes that the file is, or spells in hex or base64. None if they can be no bare key."""
    data = contents if spelling_of(contents) is None else spelled_bytes(contents)
    # A key file that is cut short must not pass for a scalar.
    return None if not data or _START_OF_A_KEY_FILE.match(data) else data


def describe_bare(contents: bytes) -> str | None:
    """What the file appears to be, if it has the length of a key on a named curve."""
    if (data := bare_bytes(contents)) is None:
        return None
    curves = [get_curve(name) for name in curve_names()]
    sizes, length = {curve.field_bytes for curve in curves}, len(data)
    if (data[0] in (2, 3) and length - 1 in sizes) or (data[0] == 4 and (length - 1) / 2 in sizes):
        return f"a bare point of {length} bytes"
    if length / 2 in sizes or length in {curve.order_bytes for curve in curves}:
        return f"a bare scalar or point of {length} bytes"
    return None

"""Bare keys: a point or a scalar alone, in a file that does not say which curve it is on."""

import re

from pynq_driver.common.spelling import spelled_bytes, spelling_of
from pynq_driver.errors import InvalidKey

_START_OF_A_KEY_FILE = re.compile(rb"\x30(\x81.|\x82..|[^\x81\x82])(\x02\x01|\x30.\x06)", re.DOTALL)


class NoKeyFound(InvalidKey):
    """The file has no structure that holds a key. It may be a bare one."""


def bare_bytes(contents: bytes) -> bytes | None:
    """The bytes that the file is, or spells in hex or base64. None if they can be no bare key."""
    data = contents if spelling_of(contents) is None else spelled_bytes(contents)
    # A key file that is cut short must not pass for a scalar.
    return None if not data or _START_OF_A_KEY_FILE.match(data) else data

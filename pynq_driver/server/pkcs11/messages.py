"""The encoding of p11-kit's calls, in version 0 of its protocol (its rpc-message.c).

A message is the call's number, a *signature* that spells the types of its values, and the values.
All numbers are big-endian, and a CK_ULONG takes 64 bits whatever the client's own size.
"""

from collections.abc import Sequence
from struct import Struct, error
from typing import Any, TypeAlias

from pynq_driver.server.pkcs11.constants import CKA, CKR, Refused

Value: TypeAlias = bool | int | bytes | tuple[int, ...]
"""Of an attribute: a CK_BBOOL, a CK_ULONG, an array of bytes or an array of CK_ULONG."""

FRAME = Struct(">III")
"""Before each message: a code that the reply repeats, and the lengths of options and message."""
NO_ROOM = 0xFFFFFFFF
"""As `fy`, a buffer of no bytes. There, 0 stands for no buffer."""
_BYTE, _COUNT, _ULONG, _PAIR = Struct(">B"), Struct(">I"), Struct(">Q"), Struct(">II")
_ATTRIBUTE = Struct(">IBI")
_NULL = 0xFFFFFFFF
_MOST_ATTRIBUTES = 64

# The wire does not say of which kind a value is. Each side knows that by the attribute's type.
_ULONGS = {CKA.CLASS, CKA.CERTIFICATE_TYPE, CKA.CERTIFICATE_CATEGORY, CKA.KEY_TYPE}
_BYTE_ARRAYS = {
    *(CKA.LABEL, CKA.VALUE, CKA.ISSUER, CKA.SERIAL_NUMBER, CKA.SUBJECT, CKA.ID),
    *(CKA.PUBLIC_KEY_INFO, CKA.EC_PARAMS, CKA.EC_POINT),
}
_BOOLEANS = set(CKA) - _ULONGS - _BYTE_ARRAYS - {CKA.ALLOWED_MECHANISMS}


class Request:
    """Reads a message's values in their order. It refuses one that is cut short."""

    def __init__(self, message: bytes) -> None:
        self._message, self._at = message, 0
        self.ulong_bytes: int | None = None
        """The size of the client's CK_ULONG, if a template showed it."""
        self.call = self.count()
        self.signature = self._string()

    def _unpack(self, layout: Struct) -> tuple[Any, ...]:
        try:
            values = layout.unpack_from(self._message, self._at)
        except error:
            raise Refused(CKR.ARGUMENTS_BAD) from None
        self._at += layout.size
        return values

    def _string(self) -> bytes:
        if (length := self.count()) == _NULL:
            return b""
        start, self._at = self._at, self._at + length
        if self._at > len(self._message):
            raise Refused(CKR.ARGUMENTS_BAD)
        return self._message[start : self._at]

    def byte(self) -> int:
        """Read `y`, a CK_BYTE."""
        return self._unpack(_BYTE)[0]

    def ulong(self) -> int:
        """Read `u`, a CK_ULONG."""
        return self._unpack(_ULONG)[0]

    def count(self) -> int:
        """Read 32 bits. As `fy` or `fu`, they are the room for a result, or 0 to ask its length."""
        return self._unpack(_COUNT)[0]

    def data(self) -> bytes:
        """Read `ay`, an array of bytes."""
        if self.byte():
            return self._string()
        self.count()
        return b""

    def mechanism_and_key(self) -> tuple[int, int]:
        """Read `Mu`, which ends a message. Releases differ in how they write "no parameters"."""
        mechanism = self.count()
        self._at = max(self._at, len(self._message) - _ULONG.size)
        return mechanism, self.ulong()

    def wanted_attributes(self) -> list[tuple[int, ...]]:
        """Read `fA`: each attribute's type, and the room for its value."""
        return [self._unpack(_PAIR) for _ in self._attributes()]

    def template(self) -> list[tuple[int, Value]] | None:
        """Read `aA`. Give None if it asks for an attribute that none of our objects has."""
        wanted: list[tuple[int, Value]] = []
        for _ in self._attributes():
            kind = self.count()
            if not self.byte():
                return None
            length = self.count()
            if kind in _BOOLEANS:
                wanted.append((kind, bool(self.byte())))
            elif kind in _BYTE_ARRAYS:
                wanted.append((kind, self._string()))
            elif kind in _ULONGS:
                wanted.append((kind, self.ulong()))
                self.ulong_bytes = 4 if length == 4 else 8
            elif kind == CKA.ALLOWED_MECHANISMS:
                wanted.append((kind, tuple(self.ulong() for _ in self._attributes())))
            else:
                return None
        return wanted

    def _attributes(self) -> range:
        if (count := self.count()) > _MOST_ATTRIBUTES:
            raise Refused(CKR.ARGUMENTS_BAD)
        return range(count)


def heading(call: int, signature: bytes) -> bytes:
    """Write the start of a message."""
    return _PAIR.pack(call, len(signature)) + signature


def failure(code: CKR) -> bytes:
    """Write the whole reply to a call that failed."""
    return heading(0, b"u") + ulongs(code)


def ulongs(*values: int) -> bytes:
    """Write `u` for each."""
    return b"".join(map(_ULONG.pack, values))


def padded(text: str, length: int) -> bytes:
    """Write `s`, a text that spaces fill to a fixed length."""
    return _COUNT.pack(length) + text.encode().ljust(length)


def byte_array(data: bytes) -> bytes:
    """Write `ay`."""
    return b"\1" + _COUNT.pack(len(data)) + data


def length_alone(length: int) -> bytes:
    """Write `ay` or `au` for a client that gave too little room."""
    return b"\0" + _COUNT.pack(length)


def ulong_array(values: Sequence[int], room: int) -> bytes:
    """Write `au`, or only its length if it does not fit."""
    if len(values) > room:
        return length_alone(len(values))
    return b"\1" + _COUNT.pack(len(values)) + ulongs(*values)


def length_in_client(value: Value, ulong_bytes: int) -> int:
    """Give the bytes that an attribute's value takes in the client's memory."""
    if isinstance(value, int):
        return 1 if isinstance(value, bool) else ulong_bytes
    return len(value) * (1 if isinstance(value, bytes) else ulong_bytes)


def attribute_array(attributes: Sequence[tuple[int, Value | None]], ulong_bytes: int) -> bytes:
    """Write `aA`. None marks an attribute as unavailable."""
    parts = [_COUNT.pack(len(attributes))]
    for kind, value in attributes:
        if value is None:
            parts.append(_COUNT.pack(kind) + b"\0")
            continue
        parts.append(_ATTRIBUTE.pack(kind, 1, length_in_client(value, ulong_bytes)))
        if isinstance(value, int):
            parts.append(bytes([value]) if isinstance(value, bool) else ulongs(value))
        else:
            parts += _COUNT.pack(len(value)), value if isinstance(value, bytes) else ulongs(*value)
    return b"".join(parts)

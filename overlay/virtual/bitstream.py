"""A `.bit` file with a real header, and a payload that configures no chip."""

import struct

_OPENING = bytes.fromhex("0009 0ff00ff00ff00ff000 0001")


def token_bitstream(name: str, part: str, payload: bytes) -> bytes:
    """Lay out a header as Vivado does, before `payload` and the spaces that fill its last word."""
    payload += b" " * (-len(payload) % 4)
    fields = {b"a": f"{name};Version=virtual", b"b": part, b"c": "2000/01/01", b"d": "00:00:00"}
    header = b"".join(
        key + struct.pack(">H", len(text) + 1) + text.encode() + b"\0"
        for key, text in fields.items()
    )
    return _OPENING + header + b"e" + struct.pack(">I", len(payload)) + payload

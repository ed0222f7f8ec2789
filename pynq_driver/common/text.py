"""Turning the bytes of a user's text file into text, whichever editor saved it."""

import codecs

# UTF-32's little-endian mark begins as UTF-16's does, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
    codecs.BOM_UTF8: "UTF-8",
}


def split_mark(data: bytes) -> tuple[str, bytes]:
    """The encoding that a byte-order mark names, or else UTF-8, and the bytes after the mark."""
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding, data[len(mark) :]
    return "UTF-8", data


def decode_text(data: bytes | str) -> str:
    """The text without its byte-order mark. Bytes that make no character become U+FFFD."""
    if isinstance(data, str):
        return data.removeprefix("\ufeff")
    encoding, rest = split_mark(data)
    return rest.decode(encoding, "replace")

"""Bytes spelled as base64 or hex, and how a refusal describes the bytes that it was given."""

import base64
import binascii
import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from pynq_driver.common.text import decode_text, split_mark
from pynq_driver.errors import InvalidArgument

ENCODINGS = ("binary", "base64", "hex")

_SHORTEST_TEXT = 8
_PEM_LABEL = re.compile(r"---- ?BEGIN ([A-Z0-9.# ]{0,59}[A-Z0-9]) ?----")
_MOST_LABELS = 3
# `openssl dgst -hex` puts the algorithm and the file's name in front.
_BEFORE_HEX = re.compile(r"\A\s*([^\r\n]{1,300}\)= )?(0[xX])?")
_DROPPED = {"base64": b" \t\r\n", "hex": b" \t\r\n:"}
_FROM_URL_ALPHABET = bytes.maketrans(b"-_", b"+/")
_GROUP_DIGITS = {"base64": 4, "hex": 2}


class Misspelled(InvalidArgument):
    """The text is not in the encoding that was named."""


def spelling_of(data: bytes) -> str | None:
    """Whether this is "hex", "base64" or other "text", or its start. None if it is not ASCII."""
    text = decode_text(data).strip(" \t\r\n")
    if len(text) < _SHORTEST_TEXT or not re.fullmatch(r"[ -~\t\r\n]+", text):
        return None
    if re.fullmatch(r"[0-9A-Fa-f:\s]+", _BEFORE_HEX.sub("", text)):
        return "hex"
    lines = "".join(line.strip() for line in text.splitlines())
    return "base64" if re.fullmatch(r"[\w+/-]+={0,2}", lines) else "text"


def pem_labels(data: bytes) -> list[str]:
    """The labels of the PEM blocks in a text."""
    return list(dict.fromkeys(_PEM_LABEL.findall(decode_text(data))))


def describe(data: bytes, length: int | None = None) -> str:
    """What a refusal may say of an input: its length, its kind of characters and its PEM labels.

    `data` may be only the start of an input of `length` bytes. Nothing else of it is quoted.
    """
    length = len(data) if length is None else length
    size = f"{length:,} byte{'s' * (length != 1)}"
    if labels := pem_labels(data):
        return f"{size} of text with the PEM label {' and '.join(labels[:_MOST_LABELS])}"
    if spelling := spelling_of(data):
        return f"{size} of {'text' if spelling == 'text' else f'{spelling} digits'}"
    ends_a_line = length == len(data) and data.endswith(b"\n")
    return size + ", the last a line break" * ends_a_line


def refusal(what: str, wanted: str, data: bytes, length: int | None = None) -> str:
    """Say that a signature or a ciphertext is not as `wanted`, and what it is. See `describe`."""
    message = f"expected {wanted}, and the {what} has {describe(data, length)}"
    if (spelling := spelling_of(data)) in ENCODINGS:
        return f"{message}: decode it, or use --encoding {spelling}"
    return message


def advice_on_excess(what: str, length: int, end: int) -> str:
    """What to say of a signature or a ciphertext whose first `end` bytes are a whole one."""
    excess = f"{length - end:,} byte{'s' * (length - end > 1)}"
    return f"the {what} has {excess} after its end: cut it to its first {end} bytes (head -c {end})"


def spelled_bytes(data: bytes) -> bytes | None:
    """The bytes that a text spells in hex, or else in base64. None if it spells none."""
    if (spelling := spelling_of(data)) in ("hex", "base64"):
        with suppress(Misspelled):
            return b"".join(decoded([data], str(spelling)))
    return None


def encoded(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """The chunks in one of `ENCODINGS`. Text comes as one line."""
    if encoding == "binary":
        yield from chunks
        return
    if encoding == "hex":
        yield from map(binascii.hexlify, chunks)
    else:
        yield from map(base64.b64encode, _in_groups(chunks, 3))
    yield b"\n"


def decoded(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """The reverse of `encoded`, or raise `Misspelled`. The first chunk must hold any label.

    A byte-order mark and white space are passed over. Base64 may be base64url and lack its padding,
    and hex may have colons, or 0x in front.
    """
    if encoding == "binary":
        yield from chunks
        return
    ended = False
    for digits in _in_groups(_digits(chunks, encoding), _GROUP_DIGITS[encoding]):
        if ended or (data := _decode(digits, encoding)) is None:
            raise Misspelled(f"it is not {encoding}, which --encoding names")
        ended = digits.endswith(b"=")
        yield data


def _decode(digits: bytes, encoding: str) -> bytes | None:
    with suppress(binascii.Error):
        if encoding == "hex":
            return binascii.unhexlify(digits)
        bare = digits.translate(_FROM_URL_ALPHABET).removesuffix(b"=").removesuffix(b"=")
        if b"=" not in bare:
            return base64.b64decode(bare + b"=" * (-len(bare) % 4), validate=True)
    return None


def _digits(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    rest = iter(chunks)
    charset, first = split_mark(next(rest, b""))
    for index, text in enumerate(codecs.iterdecode(chain([first], rest), charset, "replace")):
        if index == 0 and encoding == "hex":
            text = _BEFORE_HEX.sub("", text)
        yield text.encode("ascii", "replace").translate(None, _DROPPED[encoding])


def _in_groups(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    """The same bytes in chunks of whole groups, but for the last."""
    left = b""
    for chunk in chunks:
        data = left + chunk
        whole = len(data) - len(data) % size
        left = data[whole:]
        if whole:
            yield data[:whole]
    if left:
        yield left

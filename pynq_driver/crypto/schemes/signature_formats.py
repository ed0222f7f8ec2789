"""Signature encodings. Inside the package a signature is raw: r and s at the order's width."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import product
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.schemes.columns import Column, as_array, row_of, split
from pynq_driver.crypto.schemes.der import stated_length
from pynq_driver.crypto.schemes.hashes import BytesLike
from pynq_driver.errors import InvalidArgument, InvalidSignature

RECOVERY_IDS = range(4)

_LONG_FORM = 0x81
_SEQUENCE_OVERHEAD = 4
_SAME_TOP_BIT = {0x01: range(0x01, 0x80), 0x80: range(0x80, 0x100)}
_FEW = 64
"""So many signatures are encoded one by one in the time that numpy takes to begin."""


class SignatureFormat(NamedTuple):
    """How a column of raw signatures, of one width, is written, and how one is read back."""

    encode_column: Callable[[bytes, int], Sequence[bytes]]
    decode: Callable[[BytesLike, Curve], bytes]
    recoverable: bool = False
    """If so, the raw form has a third number of that width: the recovery id."""

    def decoder(self, curve: Curve) -> Callable[[BytesLike], bytes]:
        """Prepare `decode` for one curve."""
        general = partial(self.decode, curve=curve)  # type: ignore[call-arg]
        return _quick_der(curve.order_bytes, general) if self.decode is _decode_der else general


def pack_signature(curve: Curve, r: int, s: int) -> bytes:
    """Make a raw signature of r and s."""
    return r.to_bytes(curve.order_bytes, "big") + s.to_bytes(curve.order_bytes, "big")


def _encode_der(raw: bytes) -> bytes:
    # Written out, because a general DER library costs more than the rest of a batch signature.
    half = len(raw) // 2
    r, s = raw[:half].lstrip(b"\0"), raw[half:].lstrip(b"\0")
    if not r or r[0] > 0x7F:
        r = b"\0" + r
    if not s or s[0] > 0x7F:
        s = b"\0" + s
    length = len(r) + len(s) + _SEQUENCE_OVERHEAD
    head = b"\x30" if length < 0x80 else b"\x30\x81"
    return b"%b%c\x02%c%b\x02%c%b" % (head, length, len(r), r, len(s), s)


@cache
def _usual_layouts(size: int) -> list[tuple[bytes, int]]:
    """Give a sample of each usual layout, and where its r ends, for top bits 00, 01, 10 and 11.

    In the few signatures that have none of these layouts, r or s begins with a zero byte.
    """
    pairs = list(product(b"\x01\x80", repeat=2))
    samples = [_encode_der(bytes([r_top]) * size + bytes([s_top]) * size) for r_top, s_top in pairs]
    return [
        (der, len(der) - size - 2 - (pair[1] >> 7))
        for der, pair in zip(samples, pairs, strict=True)
    ]


def _encode_der_column(column: bytes, width: int) -> list[bytes]:
    """Encode many signatures by filling in the usual layouts, at a fifth of the cost of each."""
    half = width // 2
    if len(column) <= _FEW * width:
        return list(map(_encode_der, split(column, width)))
    rows = as_array(column, width)
    r, s = rows[:, 0], rows[:, half]
    layout = np.where((r == 0) | (s == 0), -1, 2 * (r >> 7) + (s >> 7).astype(int))
    encoded = np.empty(len(rows), object)
    for number, (sample, r_end) in enumerate(_usual_layouts(half)):
        chosen = np.flatnonzero(layout == number)
        filled = as_array(bytearray(sample) * len(chosen), len(sample))  # type: ignore[arg-type]
        pairs = rows.take(chosen, axis=0)
        filled[:, r_end - half : r_end], filled[:, -half:] = pairs[:, :half], pairs[:, half:]
        encoded[chosen] = filled.view(f"V{len(sample)}").ravel().astype(object)
    for row in np.flatnonzero(layout < 0).tolist():
        encoded[row] = _encode_der(row_of(column, width, row))
    return encoded.tolist()


def _parse_der(der: bytes, size: int) -> bytes | None:
    """Give the raw signature, or None unless its canonical DER is exactly these bytes."""
    try:
        r_start = 5 if der[1] == _LONG_FORM else 4
        r_end = r_start + der[r_start - 1]
    except IndexError:
        return None
    r, s = der[r_start:r_end].lstrip(b"\0"), der[r_end + 2 :].lstrip(b"\0")
    raw = r.rjust(size, b"\0") + s.rjust(size, b"\0")
    return raw if len(raw) == 2 * size and _encode_der(raw) == der else None


def _quick_der(size: int, general: Callable[[BytesLike], bytes]) -> Callable[[BytesLike], bytes]:
    """Make a decoder that matches the usual layouts directly, and leaves the rest to `general`.

    It saves a third of the host's work in a batch of verifications.
    """
    layouts: dict[int, list[Any]] = {}
    for sample, r_end in _usual_layouts(size):
        # Two marks, each up to a number's first byte, whose top bit must suit its padding.
        r_start, s_start = r_end - size, len(sample) - size
        marks = slice(r_start + 1), slice(r_end, s_start + 1)
        heads, middles = (
            {sample[mark][:-1] + bytes([top]) for top in _SAME_TOP_BIT[sample[mark][-1]]}
            for mark in marks
        )
        cut = itemgetter(*marks, slice(r_start, r_end), slice(s_start, None))
        layouts.setdefault(len(sample), []).append((cut, heads, middles))

    def decode(signature: BytesLike) -> bytes:
        if type(signature) is bytes:
            for cut, heads, middles in layouts.get(len(signature), ()):
                head, middle, r, s = cut(signature)
                if head in heads and middle in middles:
                    return r + s
        return general(signature)

    return decode


def _as_bytes(signature: BytesLike) -> bytes:
    try:
        return memoryview(signature).tobytes()
    except (TypeError, ValueError):
        raise InvalidSignature(f"a signature is bytes, not {type(signature).__name__}") from None


def _malformed(signature: bytes, curve: Curve, wanted: str) -> InvalidSignature:
    # Imported late, to keep start-up fast on a board.
    from pynq_driver.common.spelling import advice_on_excess, refusal

    size, end = curve.order_bytes, stated_length(signature)
    if wanted == "der" and _parse_der(signature[:end], size):
        return InvalidSignature(advice_on_excess("signature", len(signature), end))
    forms = {
        "der": "the canonical DER of r and s",
        "raw": f"r and s in {2 * size} bytes",
        "recoverable": f"r, s and then an id from 0 to 3, in {2 * size + 1} bytes",
    }
    found = refusal("signature", f"{forms.pop(wanted)} on {curve.name}", signature)
    others = ", and ".join(f"--format {name} takes {form}" for name, form in forms.items())
    return InvalidSignature(f"{found}. {others}")


def _decode_der(signature: BytesLike, curve: Curve) -> bytes:
    der = _as_bytes(signature)
    if (raw := _parse_der(der, curve.order_bytes)) is None:
        raise _malformed(der, curve, "der")
    return raw


def _decode_raw(signature: BytesLike, curve: Curve) -> bytes:
    if len(raw := _as_bytes(signature)) != 2 * curve.order_bytes:
        raise _malformed(raw, curve, "raw")
    return raw


def _encode_recoverable_column(column: bytes, width: int) -> list[bytes]:
    return [raw[: 2 * width // 3] + raw[-1:] for raw in split(column, width)]


def _decode_recoverable(signature: BytesLike, curve: Curve) -> bytes:
    given, size = _as_bytes(signature), curve.order_bytes
    if len(given) == 2 * size + 1 and given[-1] in RECOVERY_IDS:
        return given[:-1] + given[-1].to_bytes(size, "big")
    raise _malformed(given, curve, "recoverable")


SIGNATURE_FORMATS = {
    "der": SignatureFormat(_encode_der_column, _decode_der),
    "raw": SignatureFormat(Column, _decode_raw),
    "recoverable": SignatureFormat(_encode_recoverable_column, _decode_recoverable, True),
}


def choose_format(name: str) -> SignatureFormat:
    """Get the format that a user named."""
    if not isinstance(name, str) or name.lower() not in SIGNATURE_FORMATS:
        known = ", ".join(SIGNATURE_FORMATS)
        raise InvalidArgument(f"a signature's format is one of {known}, not {name!r}")
    return SIGNATURE_FORMATS[name.lower()]

"""Signature encodings. Inside the package a signature is raw: r and s at the order's width."""

from collections.abc import Callable
from typing import NamedTuple

from pynq_driver.curves import Curve
from pynq_driver.errors import InvalidArgument, InvalidSignature
from pynq_driver.schemes.hashes import BytesLike
from pynq_driver.spelling import advice_on_excess, advice_on_text

_LONG_FORM = 0x81
_SEQUENCE_OVERHEAD = 4


class SignatureFormat(NamedTuple):
    encode: Callable[[bytes], bytes]
    decode: Callable[[BytesLike, Curve], bytes]


def pack_signature(curve: Curve, r: int, s: int) -> bytes:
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


def _parse_der(der: bytes, size: int) -> bytes | None:
    """Cut r and s out on trust, and keep them only if they encode to the very same bytes."""
    try:
        r_start = 5 if der[1] == _LONG_FORM else 4
        r_end = r_start + der[r_start - 1]
    except IndexError:
        return None
    r, s = der[r_start:r_end].lstrip(b"\0"), der[r_end + 2 :].lstrip(b"\0")
    raw = r.rjust(size, b"\0") + s.rjust(size, b"\0")
    return raw if len(raw) == 2 * size and _encode_der(raw) == der else None


def _as_bytes(signature: BytesLike) -> bytes:
    try:
        return memoryview(signature).tobytes()
    except (TypeError, ValueError):
        raise InvalidSignature(f"a signature is bytes, not {type(signature).__name__}") from None


def _refuse_text(signature: bytes) -> None:
    if advice := advice_on_text("signature", signature):
        raise InvalidSignature(advice)


def _decode_der(signature: BytesLike, curve: Curve) -> bytes:
    der = _as_bytes(signature)
    raw = _parse_der(der, curve.order_bytes)
    if raw is not None:
        return raw
    _refuse_text(der)
    for end in (2 + sum(der[1:2]), 3 + sum(der[2:3])):  # By a short length, and by a long one.
        if end < len(der) and _parse_der(der[:end], curve.order_bytes) is not None:
            raise InvalidSignature(advice_on_excess("signature", len(der), end))
    if len(der) == 2 * curve.order_bytes:
        raise InvalidSignature(
            "the signature is not DER; by its length it is in the raw format (--format raw)"
        )
    raise InvalidSignature(f"the signature is not the canonical DER of one on {curve.name}")


def _decode_raw(signature: BytesLike, curve: Curve) -> bytes:
    raw, size = _as_bytes(signature), curve.order_bytes
    if len(raw) == 2 * size:
        return raw
    if _parse_der(raw, size) is not None:
        raise InvalidSignature("the signature is not raw; it is in the DER format (--format der)")
    _refuse_text(raw)
    if len(raw) > 2 * size and not raw[2 * size :].strip(b" \t\r\n\0\x1a"):
        raise InvalidSignature(advice_on_excess("signature", len(raw), 2 * size))
    raise InvalidSignature(f"a raw signature on {curve.name} has {2 * size} bytes, not {len(raw)}")


SIGNATURE_FORMATS = {
    "der": SignatureFormat(_encode_der, _decode_der),
    "raw": SignatureFormat(bytes, _decode_raw),
}


def choose_format(name: str) -> SignatureFormat:
    if not isinstance(name, str) or name.lower() not in SIGNATURE_FORMATS:
        known = " or ".join(SIGNATURE_FORMATS)
        raise InvalidArgument(f"a signature's format is {known}, not {name!r}")
    return SIGNATURE_FORMATS[name.lower()]

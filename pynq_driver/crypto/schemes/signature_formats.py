"""Signature encodings. Inside the package a signature is raw: r and s at the order's width."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.schemes import signature_der
from pynq_driver.crypto.schemes.columns import Column, split
from pynq_driver.crypto.schemes.der import stated_length
from pynq_driver.crypto.schemes.hashes import BytesLike
from pynq_driver.errors import InvalidArgument, InvalidSignature

RECOVERY_IDS = range(4)


class SignatureFormat(NamedTuple):
    """How raw signatures are written and read back: one, or a column of one width."""

    encode: Callable[[bytes], bytes]
    encode_column: Callable[[bytes, int], Sequence[bytes]]
    decode: Callable[[BytesLike, Curve], bytes]
    decode_all: Callable[[list[bytes], Curve], list[bytes] | None] = lambda *_: None
    """Decodes a block's signatures at once, or gives None if they must be decoded one by one."""
    recoverable: bool = False
    """If so, the raw form has a third number of that width: the recovery id."""


def pack_signature(curve: Curve, r: int, s: int) -> bytes:
    """Make a raw signature of r and s."""
    return r.to_bytes(curve.order_bytes, "big") + s.to_bytes(curve.order_bytes, "big")


def _as_bytes(signature: BytesLike) -> bytes:
    try:
        return memoryview(signature).tobytes()
    except (TypeError, ValueError):
        raise InvalidSignature(f"a signature is bytes, not {type(signature).__name__}") from None


def _malformed(signature: bytes, curve: Curve, wanted: str) -> InvalidSignature:
    # Imported late, to keep start-up fast on a board.
    from pynq_driver.common.spelling import advice_on_excess, refusal

    size, end = curve.order_bytes, stated_length(signature)
    if wanted == "der" and signature_der.decode(signature[:end], size):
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
    der = signature if type(signature) is bytes else _as_bytes(signature)
    if (raw := signature_der.decode(der, curve.order_bytes)) is None:
        raise _malformed(der, curve, "der")
    return raw


def _decode_all_der(signatures: list[bytes], curve: Curve) -> list[bytes] | None:
    # Where the order does not fill its top byte, most signatures have an unusual layout.
    is_usual = curve.order.bit_length() % 8 == 0
    return signature_der.decode_all(signatures, curve.order_bytes) if is_usual else None


def _decode_all_raw(signatures: list[bytes], curve: Curve) -> list[bytes] | None:
    return signatures if {*map(len, signatures)} == {2 * curve.order_bytes} else None


def _decode_raw(signature: BytesLike, curve: Curve) -> bytes:
    if len(raw := _as_bytes(signature)) != 2 * curve.order_bytes:
        raise _malformed(raw, curve, "raw")
    return raw


def _encode_recoverable(raw: bytes) -> bytes:
    return raw[: 2 * len(raw) // 3] + raw[-1:]


def _encode_recoverable_column(column: bytes, width: int) -> list[bytes]:
    return list(map(_encode_recoverable, split(column, width)))


def _decode_recoverable(signature: BytesLike, curve: Curve) -> bytes:
    given, size = _as_bytes(signature), curve.order_bytes
    if len(given) == 2 * size + 1 and given[-1] in RECOVERY_IDS:
        return given[:-1] + given[-1].to_bytes(size, "big")
    raise _malformed(given, curve, "recoverable")


SIGNATURE_FORMATS = {
    "der": SignatureFormat(
        signature_der.encode, signature_der.encode_column, _decode_der, _decode_all_der
    ),
    "raw": SignatureFormat(bytes, Column, _decode_raw, _decode_all_raw),
    "recoverable": SignatureFormat(
        _encode_recoverable, _encode_recoverable_column, _decode_recoverable, recoverable=True
    ),
}


def choose_format(name: str) -> SignatureFormat:
    """Get the format that a user named."""
    if not isinstance(name, str) or name.lower() not in SIGNATURE_FORMATS:
        known = ", ".join(SIGNATURE_FORMATS)
        raise InvalidArgument(f"a signature's format is one of {known}, not {name!r}")
    return SIGNATURE_FORMATS[name.lower()]

"""Key files, byte for byte as OpenSSL writes them."""

from dataclasses import dataclass, field
from typing import ClassVar

from asn1crypto import core, keys, pem

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.curves.points import encode_point
from pynq_driver.crypto.keys.formats.fields import write_field
from pynq_driver.crypto.keys.formats.passwords import encrypt, password_bytes
from pynq_driver.crypto.schemes.hashes import BytesLike
from pynq_driver.errors import InvalidArgument

_PRIVATE_LABELS = {"pkcs8": "PRIVATE KEY", "sec1": "EC PRIVATE KEY"}


# asn1crypto's own classes choose the scalar's width themselves, and can choose too few bytes.
class _Sec1(core.Sequence):
    _fields: ClassVar = [
        ("version", core.Integer),
        ("private_key", core.OctetString),
        ("parameters", keys.ECDomainParameters, {"explicit": 0, "optional": True}),
        ("public_key", core.OctetBitString, {"explicit": 1}),
    ]


class _Pkcs8(core.Sequence):
    _fields: ClassVar = [
        ("version", core.Integer),
        ("algorithm", keys.PrivateKeyAlgorithm),
        ("private_key", core.OctetString),
    ]


@dataclass(frozen=True)
class KeyFile:
    """A key as DER, with its PEM label."""

    label: str
    der: bytes = field(repr=False)

    @property
    def pem(self) -> bytes:
        return pem.armor(self.label, self.der)

    def locked(self, password: BytesLike | str | None) -> "KeyFile":
        if (encoded := password_bytes(password)) is None:
            return self
        if self.label != _PRIVATE_LABELS["pkcs8"]:
            raise InvalidArgument("a password needs the format pkcs8: sec1's encryption is weak")
        return KeyFile("ENCRYPTED PRIVATE KEY", encrypt(self.der, encoded))


def public_file(curve: Curve, point: Point) -> KeyFile:
    """Write a public key as a SubjectPublicKeyInfo."""
    fields = {"algorithm": _algorithm(curve), "public_key": encode_point(curve, point)}
    return KeyFile("PUBLIC KEY", keys.PublicKeyInfo(fields).dump())


def private_file(
    curve: Curve, d: int, point: Point, format: str, password: BytesLike | str | None
) -> KeyFile:
    """Write a private key as "pkcs8" or "sec1"."""
    der = _private_der(curve, d, point, format)
    label = "SM2 PRIVATE KEY" if curve.sm2 and format == "sec1" else _PRIVATE_LABELS[format]
    return KeyFile(label, der).locked(password)


def x25519_public_file(u: bytes) -> KeyFile:
    """An X25519 key's SubjectPublicKeyInfo."""
    return _octet_public_file("x25519", u)


def x25519_private_file(scalar: bytes) -> KeyFile:
    """An X25519 key's PKCS#8."""
    return _octet_private_file("x25519", scalar)


def ed25519_public_file(point: bytes) -> KeyFile:
    """An Ed25519 key's SubjectPublicKeyInfo."""
    return _octet_public_file("ed25519", point)


def ed25519_private_file(seed: bytes) -> KeyFile:
    """An Ed25519 key's PKCS#8."""
    return _octet_private_file("ed25519", seed)


def _octet_public_file(algorithm: str, octets: bytes) -> KeyFile:
    fields = {"algorithm": {"algorithm": algorithm}, "public_key": octets}
    return KeyFile("PUBLIC KEY", keys.PublicKeyInfo(fields).dump())


def _octet_private_file(algorithm: str, octets: bytes) -> KeyFile:
    der = _pkcs8({"algorithm": algorithm}, core.OctetString(octets).dump())
    return KeyFile(_PRIVATE_LABELS["pkcs8"], der)


def _pkcs8(algorithm: dict[str, object], key: bytes) -> bytes:
    return _Pkcs8({"version": 0, "algorithm": algorithm, "private_key": key}).dump()


def _private_der(curve: Curve, d: int, point: Point, format: str) -> bytes:
    if not isinstance(format, str) or format not in _PRIVATE_LABELS:
        known = " or ".join(_PRIVATE_LABELS)
        raise InvalidArgument(f"a private key's format is {known}, not {format!r}")
    scalar = d.to_bytes(curve.order_bytes, "big")
    key = _Sec1({"version": 1, "private_key": scalar, "public_key": encode_point(curve, point)})
    if format == "pkcs8":
        return _pkcs8(_algorithm(curve), key.dump())
    key["parameters"] = _parameters(curve)
    return key.dump()


def _algorithm(curve: Curve) -> dict[str, object]:
    return {"algorithm": "ec", "parameters": _parameters(curve)}


def _parameters(curve: Curve) -> keys.ECDomainParameters:
    if curve.oid:
        return keys.ECDomainParameters(name="named", value=curve.oid)
    size = curve.field_bytes
    explicit = {
        "version": 1,
        "field_id": write_field(curve.p),
        "curve": {"a": curve.a.to_bytes(size, "big"), "b": curve.b.to_bytes(size, "big")},
        "base": encode_point(curve, curve.generator),
        "order": curve.order,
        "cofactor": curve.cofactor,
    }
    return keys.ECDomainParameters(name="specified", value=explicit)

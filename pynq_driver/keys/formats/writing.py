"""Key files, byte for byte as OpenSSL writes them."""

from dataclasses import dataclass, field

from asn1crypto import core, keys, pem

from pynq_driver.curves import Curve, get_curve
from pynq_driver.curves.checks import Point
from pynq_driver.curves.points import encode_point
from pynq_driver.errors import InvalidArgument
from pynq_driver.keys.formats.fields import write_field
from pynq_driver.keys.formats.passwords import encrypt, password_bytes
from pynq_driver.schemes.hashes import BytesLike

_PRIVATE_LABELS = {"pkcs8": "PRIVATE KEY", "sec1": "EC PRIVATE KEY"}

# asn1crypto will not wrap a key on a named curve that it does not know.
_SM2 = get_curve("SM2")
keys.NamedCurve.register("sm2", _SM2.oid, _SM2.order_bytes)


@dataclass(frozen=True)
class KeyFile:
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
    fields = {"algorithm": _algorithm(curve), "public_key": encode_point(curve, point)}
    return KeyFile("PUBLIC KEY", keys.PublicKeyInfo(fields).dump())


def private_file(
    curve: Curve, d: int, point: Point, format: str, password: BytesLike | str | None
) -> KeyFile:
    der = _private_der(curve, d, point, format)
    label = "SM2 PRIVATE KEY" if curve.sm2 and format == "sec1" else _PRIVATE_LABELS[format]
    return KeyFile(label, der).locked(password)


def x25519_public_file(u: bytes) -> KeyFile:
    fields = {"algorithm": {"algorithm": "x25519"}, "public_key": u}
    return KeyFile("PUBLIC KEY", keys.PublicKeyInfo(fields).dump())


def x25519_private_file(scalar: bytes) -> KeyFile:
    fields = {
        "version": 0,
        "private_key_algorithm": {"algorithm": "x25519"},
        "private_key": core.OctetString(scalar),
    }
    return KeyFile(_PRIVATE_LABELS["pkcs8"], keys.PrivateKeyInfo(fields).dump())


def _private_der(curve: Curve, d: int, point: Point, format: str) -> bytes:
    if not isinstance(format, str) or format not in _PRIVATE_LABELS:
        known = " or ".join(_PRIVATE_LABELS)
        raise InvalidArgument(f"a private key's format is {known}, not {format!r}")
    key = keys.ECPrivateKey({"version": 1, "public_key": encode_point(curve, point)})
    if format == "sec1":
        key["parameters"] = _parameters(curve)
    key["private_key"] = d
    key.set_key_size(curve.order_bytes)
    if format == "sec1":
        return key.dump()
    fields = {
        "version": 0,
        "private_key_algorithm": _algorithm(curve),
        "private_key": core.ParsableOctetString(key.dump()),
    }
    return keys.PrivateKeyInfo(fields).dump()


def _algorithm(curve: Curve) -> dict[str, object]:
    return {"algorithm": "ec", "parameters": _parameters(curve)}


def _parameters(curve: Curve) -> keys.ECDomainParameters:
    if curve.oid:
        return keys.ECDomainParameters(name="named", value=curve.oid)
    size = curve.field_bytes
    spelled_out = {
        "version": 1,
        "field_id": write_field(curve.p),
        "curve": {"a": curve.a.to_bytes(size, "big"), "b": curve.b.to_bytes(size, "big")},
        "base": encode_point(curve, curve.generator),
        "order": curve.order,
        "cofactor": curve.cofactor,
    }
    return keys.ECDomainParameters(name="specified", value=spelled_out)

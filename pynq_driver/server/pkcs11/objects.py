"""The token's objects: each ECDSA key's two halves, and its certificates."""

import hashlib
from functools import lru_cache
from typing import NamedTuple

from asn1crypto import core, keys

from pynq_driver.crypto.curves import curve_names, get_curve
from pynq_driver.device.service.keys import KeyInfo
from pynq_driver.server.certificates import fields_of
from pynq_driver.server.pkcs11.constants import (
    CKA,
    CKC_X_509,
    CKK_EC,
    CKM_ECDSA,
    CKO_CERTIFICATE,
    CKO_PRIVATE_KEY,
    CKO_PUBLIC_KEY,
)
from pynq_driver.server.pkcs11.messages import Value

_OF_THE_TOKENS_USER, _OF_AN_AUTHORITY = 1, 2

# Rights decide who sees an object, so none is PRIVATE, which would make clients ask for a PIN.
_EVERY_OBJECT: dict[int, Value] = {
    CKA.TOKEN: True,
    **dict.fromkeys((CKA.PRIVATE, CKA.MODIFIABLE, CKA.COPYABLE), False),
}
_PUBLIC: dict[int, Value] = {
    CKA.CLASS: CKO_PUBLIC_KEY,
    CKA.VERIFY: True,
    **dict.fromkeys((CKA.ENCRYPT, CKA.WRAP, CKA.VERIFY_RECOVER, CKA.TRUSTED), False),
}
_PRIVATE: dict[int, Value] = {
    CKA.CLASS: CKO_PRIVATE_KEY,
    CKA.SIGN: True,
    CKA.SENSITIVE: True,
    **dict.fromkeys((CKA.DECRYPT, CKA.UNWRAP, CKA.SIGN_RECOVER, CKA.ALWAYS_AUTHENTICATE), False),
    # The key lies in a file, so the token cannot vouch for its past.
    **dict.fromkeys((CKA.EXTRACTABLE, CKA.NEVER_EXTRACTABLE, CKA.ALWAYS_SENSITIVE), False),
}


class Object(NamedTuple):
    """A key's half or a certificate."""

    identity: tuple[str | int | bytes, ...]
    """Stays equal while the object is the same, through reloads and restarts of the service."""
    attributes: dict[int, Value]
    key: KeyInfo
    signature_bytes: int = 0
    """Zero for all but a private key."""


@lru_cache(1024)
def objects_of(key: KeyInfo) -> tuple[Object, ...]:
    """Give none for a key that cannot sign by ECDSA on a named curve.

    p11-kit does not forward EdDSA, and one key that libp11 cannot read hides all others from it.
    """
    if "sign" not in key.uses or key.curve not in curve_names():
        return ()
    if (curve := get_curve(key.curve)).sm2 or not curve.oid:
        return ()
    point = bytes(keys.PublicKeyInfo.load(key.public_der)["public_key"])
    both = {
        **_named(key.name, point),
        CKA.KEY_TYPE: CKK_EC,
        CKA.EC_PARAMS: core.ObjectIdentifier(curve.oid).dump(),
        CKA.EC_POINT: core.OctetString(point).dump(),
        CKA.PUBLIC_KEY_INFO: key.public_der,
        CKA.ALLOWED_MECHANISMS: (CKM_ECDSA,),
        CKA.SUBJECT: b"",
        CKA.DERIVE: False,
        CKA.LOCAL: False,
    }
    identity = key.name, key.fingerprint
    return (
        Object((*identity, CKO_PRIVATE_KEY), both | _PRIVATE, key, 2 * curve.order_bytes),
        Object((*identity, CKO_PUBLIC_KEY), both | _PUBLIC, key),
        *(_certificate(key, depth, point) for depth in range(len(key.certificates))),
    )


def _named(label: str, public_key: bytes) -> dict[int, Value]:
    """Clients pair a key with its certificate by the ID. Of a point, it is RFC 5280's key ID."""
    identifier = hashlib.sha1(public_key).digest()
    return {**_EVERY_OBJECT, CKA.LABEL: label.encode(errors="replace"), CKA.ID: identifier}


def _certificate(key: KeyInfo, depth: int, point: bytes) -> Object:
    fields = fields_of(der := key.certificates[depth])
    # Under the key's own label, a client could take an issuer's certificate for the key's.
    issuers = f"{key.name} issuer {depth}", fields.public_key
    attributes = {
        **(_named(*issuers) if depth else _named(key.name, point)),
        CKA.CLASS: CKO_CERTIFICATE,
        CKA.CERTIFICATE_TYPE: CKC_X_509,
        CKA.CERTIFICATE_CATEGORY: _OF_AN_AUTHORITY if depth else _OF_THE_TOKENS_USER,
        CKA.TRUSTED: False,
        CKA.VALUE: der,
        CKA.SUBJECT: fields.subject,
        CKA.ISSUER: fields.issuer,
        CKA.SERIAL_NUMBER: fields.serial_number,
    }
    return Object((key.name, depth, der), attributes, key)

"""JSON Web Keys (RFC 7517), of the types EC (RFC 7518) and OKP (RFC 8037)."""

import base64
import json
import re
from typing import Any

from pynq_driver.crypto.curves import get_curve
from pynq_driver.crypto.keys.formats.stored import Stored, StoredEd25519, StoredKey
from pynq_driver.crypto.keys.formats.structures import Kind, Structure
from pynq_driver.errors import InvalidCurve, InvalidKey

# The Brainpool names are not registered, but jwcrypto and others agree on them.
_CURVES = {
    **{name: name for name in ("P-256", "P-384", "P-521", "secp256k1")},
    **{f"BP-{bits}": f"brainpoolP{bits}r1" for bits in (256, 384, 512)},
}
_READ_ONLY = {"P-192": "P-192", "P-224": "P-224", "P-256K": "secp256k1"}
_OTHER_TYPES = {"RSA": "RSA", "oct": "a symmetric cipher or MAC", "AKP": "ML-DSA or the like"}
_MOST_KEYS = 500


def write_jwk(key: Stored) -> dict[str, str]:
    """The key's JWK. A private key must come with its public part."""
    if isinstance(key, StoredKey):
        curve = key.curve
        names = [name for name, ours in _CURVES.items() if get_curve(ours) == curve]
        if not names:
            raise InvalidCurve(
                f"a JWK has no name for {curve.name}, only for {', '.join(_CURVES.values())}, "
                "Ed25519 and X25519: write this key as PEM"
            )
        assert key.point is not None
        x, y = (value.to_bytes(curve.field_bytes, "big") for value in key.point)
        d = None if key.d is None else key.d.to_bytes(curve.order_bytes, "big")
        head, members = {"kty": "EC", "crv": names[0]}, {"x": x, "y": y, "d": d}
    elif isinstance(key, StoredEd25519):
        head, members = {"kty": "OKP", "crv": "Ed25519"}, {"x": key.point, "d": key.seed}
    else:
        head, members = {"kty": "OKP", "crv": "X25519"}, {"x": key.u, "d": key.scalar}
    return head | {
        name: base64.urlsafe_b64encode(value).rstrip(b"=").decode()
        for name, value in members.items()
        if value is not None
    }


def read_jwks(text: str) -> list[Structure]:
    """Every JWK in the text: alone, in a JWK Set, or inside any other JSON."""
    found: list[list[tuple[str, Any]]] = []

    def collect(members: list[tuple[str, Any]]) -> None:
        if any(name in ("kty", "crv") for name, _ in members):
            found.append(members)

    # No member that matters is a number, and a long integer would be slow to read.
    decoder, at = json.JSONDecoder(object_pairs_hook=collect, parse_int=float), 0
    try:
        while (at := text.find("{", at)) >= 0:
            at = decoder.raw_decode(text, at)[1]
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        return [Structure.refused(f"expected a JSON Web Key, and the JSON fails at {where}")]
    except RecursionError:
        return [Structure.refused("this JSON is nested too deeply to be a JSON Web Key")]
    if not found:
        return [Structure.refused('expected a JSON Web Key, and found no JSON object with a "kty"')]
    if len(found) > _MOST_KEYS:
        return [Structure.refused(f"the file holds more than {_MOST_KEYS} JSON Web Keys")]
    return list(dict.fromkeys(map(_structure, found)))


def _structure(members: list[tuple[str, Any]]) -> Structure:
    jwk = dict(members)
    kind = Kind.PRIVATE if "d" in jwk else Kind.PUBLIC
    try:
        if len(jwk) < len(members):
            raise InvalidKey("has two members of one name")
        # Azure Key Vault marks the keys of its hardware so.
        type = _text(jwk, "kty").removesuffix("-HSM")
        if type in _OTHER_TYPES:
            return Structure(kind, _OTHER_TYPES[type])
        if type not in ("EC", "OKP"):
            raise InvalidKey('has a "kty" that is neither "EC" nor "OKP"')
        return (_read_ec if type == "EC" else _read_okp)(jwk, kind)
    except InvalidKey as error:
        return Structure.refused(f"the JSON Web Key {error}", kind)


def _read_ec(jwk: dict[str, Any], kind: Kind) -> Structure:
    if (name := (_CURVES | _READ_ONLY).get(_text(jwk, "crv"))) is None:
        raise InvalidKey(f'has a "crv" that is none of {", ".join(_CURVES)}')
    curve = get_curve(name)
    # Some writers drop leading zeros, and some add one for the sign.
    x, y = (_octets(jwk, each).lstrip(b"\0").rjust(curve.field_bytes, b"\0") for each in "xy")
    if len(x + y) > 2 * curve.field_bytes:
        raise InvalidKey(f"has a coordinate that is too long for {name}")
    d = int.from_bytes(_octets(jwk, "d"), "big") if kind == Kind.PRIVATE else None
    return Structure(kind, domains=(str(curve.oid),), d=d, point=b"\4" + x + y)


def _read_okp(jwk: dict[str, Any], kind: Kind) -> Structure:
    if (name := _text(jwk, "crv")) not in ("Ed25519", "X25519", "Ed448", "X448"):
        raise InvalidKey('has a "crv" that is neither Ed25519 nor X25519')
    scalar = _octets(jwk, "d") if kind == Kind.PRIVATE else None
    return Structure(kind, name.upper(), point=_octets(jwk, "x"), scalar=scalar)


def _text(jwk: dict[str, Any], name: str) -> str:
    if not isinstance(jwk.get(name), str):
        raise InvalidKey(f'lacks the string "{name}"')
    return jwk[name]


def _octets(jwk: dict[str, Any], name: str) -> bytes:
    digits = _text(jwk, name).rstrip("=")
    if len(digits) % 4 == 1 or not re.fullmatch("[A-Za-z0-9_+/-]+", digits):
        raise InvalidKey(f'has a member "{name}" that is not base64url')
    return base64.urlsafe_b64decode(digits + "==")

"""Choosing the key that a file means, or saying why it holds none."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeAlias

from asn1crypto import keys

from hw.spec.polynomials import Polynomial
from pynq_driver.crypto.curves import BinaryCurve, Curve, curve_names, get_curve
from pynq_driver.crypto.curves.binary import check_field
from pynq_driver.crypto.curves.checks import check_prime
from pynq_driver.crypto.curves.points import as_point, decode_point
from pynq_driver.crypto.keys.formats.armor import JWK_LABEL, Armored, find_blocks
from pynq_driver.crypto.keys.formats.passwords import WRONG_PASSWORD, check_password_type, decrypt
from pynq_driver.crypto.keys.formats.stored import Stored, StoredEd25519, StoredKey, StoredX25519
from pynq_driver.crypto.keys.formats.structures import (
    OCTET_ALGORITHMS,
    OPENSSH_MAGIC,
    Domain,
    Kind,
    Structure,
    recognize,
)
from pynq_driver.crypto.schemes.hashes import BytesLike
from pynq_driver.errors import InvalidCurve, InvalidKey, InvalidPassword

MAX_KEY_FILE_BYTES = 1 << 20
_MAX_BLOCKS = 500
# A key or a curve may take seconds to read, to hash its password or to check its parameters.
_MAX_PER_KIND = 4

_ACCEPTED = (
    "Accepted are the contents of PKCS#8, SEC 1, a SubjectPublicKeyInfo, a certificate or a "
    "request for one, PKCS#12, PKCS#7, an OpenSSH key or a JSON Web Key"
)
# A sequence, PKCS#12's version and another sequence or neither, and an identifier of PKCS#7.
_CONTAINER = re.compile(
    rb"\x30.{1,5}(\x02\x01\x03\x30.{1,5})?\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07", re.DOTALL
)
_OPENSSH_PUBLIC = re.compile(rb"\0\0\0.(ssh|ecdsa|sk)-", re.DOTALL)
_PRIVATE_LABEL = re.compile("(EC |ECDSA |SM2 |OPENSSH |ENCRYPTED )?PRIVATE KEY")
_RSA_OR_DSA_LABEL = re.compile("([RD]SA) (PRIVATE|PUBLIC) KEY")
_OCTET_KEY_BYTES = 32

KeyData: TypeAlias = BytesLike | str | Mapping[str, Any]
"""A key file's contents, or a JWK as `json.loads` gives it."""
_Parsed: TypeAlias = list[tuple[Armored, Structure]]


def read_key(data: KeyData, password: BytesLike | str | None) -> Stored:
    """The one key that a file means. Raises `InvalidKey`, which says why there is none."""
    contents = _contents(data)
    check_password_type(password)
    found = _parse_blocks(contents)
    candidates = _preferred_keys(found, password)
    if not candidates:
        raise _no_key_error(contents, has_parameters=bool(found))
    # `openssl ecparam -genkey` writes the curve in a block of its own.
    parameters = tuple(parsed.domains[0] for _, parsed in found if parsed.kind == Kind.PARAMETERS)
    _check_count(set(parameters), "curves")
    first, *others = candidates
    key = _to_stored(first, parameters)
    for other in others:
        if _identity(_to_stored(other, parameters)) != _identity(key):
            raise InvalidKey("the file holds several different keys: keep only the one to use")
    return key


def _check_count(found: Collection[object], what: str) -> None:
    if len(found) > _MAX_PER_KIND:
        raise InvalidKey(
            f"the file holds more than {_MAX_PER_KIND} {what}: keep only the one to use"
        )


def _identity(key: Stored) -> object:
    """Give what tells keys apart. A private key is the same with or without its point."""
    curve, private, public = key.parts
    return curve, private or public


def read_curve(data: bytes) -> Curve:
    """The curve of a file of parameters, or of the key that it holds."""
    for _, parsed in _parse_blocks(_contents(data)):
        if parsed.domains:
            return _curve(parsed.domains[0])
    raise InvalidCurve("found no curve: expected EC parameters or an unencrypted key")


def _contents(data: KeyData) -> bytes:
    if isinstance(data, Mapping):
        data = _as_json(data)
    if not isinstance(data, BytesLike | str):
        raise InvalidKey(f"a key is loaded from a file's contents, not from {type(data).__name__}")
    if len(data) > MAX_KEY_FILE_BYTES:
        raise InvalidKey("this is no key file: it is larger than 1 MB")
    return data.encode(errors="replace") if isinstance(data, str) else bytes(data)


def _as_json(jwk: Mapping[str, Any]) -> str:
    import json

    with suppress(TypeError, ValueError, RecursionError):
        return json.dumps(dict(jwk))
    raise InvalidKey("a JSON Web Key holds only what JSON can, such as strings")


def _parse_blocks(contents: bytes) -> _Parsed:
    blocks = dict.fromkeys(find_blocks(contents))
    if len(blocks) > _MAX_BLOCKS:
        raise InvalidKey(f"this is no key file: it has more than {_MAX_BLOCKS} PEM blocks or lines")
    found = []
    for block in blocks:
        structures = _parse_block(block)
        found += [(block, structure) for structure in structures]
        if not structures and _PRIVATE_LABEL.fullmatch(block.label):
            # A certificate beside it must not be taken in its place.
            raise InvalidKey(
                f"found no key in the {len(block.der):,} bytes under the PEM label {block.label}: "
                "expected a whole key in PKCS#8, SEC 1 or OpenSSH's format"
            )
    return found


def _parse_block(block: Armored) -> list[Structure]:
    """Parse a block. The readers of rarer formats are imported only when a file needs them."""
    if block.label == JWK_LABEL:
        from pynq_driver.crypto.keys.formats.jwk import read_jwks

        return read_jwks(block.der.decode(errors="replace"))
    if block.der.startswith(OPENSSH_MAGIC) or _OPENSSH_PUBLIC.match(block.der):
        from pynq_driver.crypto.keys.formats.openssh import recognize_openssh

        return [recognize_openssh(block.der)]
    if _CONTAINER.match(block.der):
        from pynq_driver.crypto.keys.formats.containers import recognize_container

        return [recognize_container(block.der)]
    structure = recognize(block)
    if (stated := _RSA_OR_DSA_LABEL.fullmatch(block.label)) and (block.encryption or not structure):
        return [Structure(Kind[stated[2]], stated[1])]
    return [structure] if structure else []


def _preferred_keys(found: _Parsed, password: BytesLike | str | None) -> list[Structure]:
    """The elliptic-curve keys of the most preferred kind."""
    other_algorithm = None
    for kind in (Kind.PRIVATE, Kind.ENCRYPTED, Kind.PUBLIC, Kind.CERTIFICATE):
        of_kind = [(block, parsed) for block, parsed in found if parsed.kind == kind]
        if kind == Kind.CERTIFICATE:
            # Later certificates are the first one's issuers, as are all beside another sort of key.
            of_kind = [] if other_algorithm else of_kind[:1]
        if kind == Kind.ENCRYPTED:
            _check_count(of_kind, "encrypted keys")
        _check_count([parsed for _, parsed in of_kind if _is_usable(parsed)], "keys")
        candidates = [key for block, parsed in of_kind for key in _unwrap(block, parsed, password)]
        if usable := list(filter(_is_usable, candidates)):
            return usable
        other_algorithm = other_algorithm or next((parsed.algorithm for parsed in candidates), None)
    if other_algorithm:
        raise InvalidKey(
            f"this key is for {other_algorithm}, which is not supported: "
            "use a key for ECDSA, ECDH, SM2, Ed25519 or X25519"
        )
    return []


def _is_usable(parsed: Structure) -> bool:
    return parsed.algorithm in ("ec", *OCTET_ALGORITHMS)


def _unwrap(block: Armored, parsed: Structure, password: BytesLike | str | None) -> list[Structure]:
    """The keys in a block, taken out of their container and decrypted."""
    if parsed.container == "openssh":
        from pynq_driver.crypto.keys.formats.openssh import open_openssh

        return open_openssh(block.der, password)
    if parsed.container == "pkcs12":
        from pynq_driver.crypto.keys.formats.containers import open_pkcs12

        return open_pkcs12(block.der, password)
    if parsed.kind != Kind.ENCRYPTED:
        return [parsed]
    structure = recognize(Armored(block.label, decrypt(block, password)))
    if structure is None or structure.kind != Kind.PRIVATE:
        raise InvalidPassword(WRONG_PASSWORD)
    return [structure]


def _no_key_error(contents: bytes, *, has_parameters: bool) -> InvalidKey:
    # Imported late, to keep start-up fast on a board.
    from pynq_driver.common.spelling import describe
    from pynq_driver.crypto.keys.formats.bare import NoKeyFound

    if has_parameters:
        return InvalidKey("the file holds a curve's parameters, but no key")
    if not contents.strip():
        return InvalidKey("the key file is empty")
    return NoKeyFound(
        f"found no key in {describe(contents)}. {_ACCEPTED}. A bare point or scalar needs "
        "--curve, or in Python private_key or public_key"
    )


def _to_stored(structure: Structure, parameters: tuple[Domain, ...]) -> Stored:
    if structure.refusal:
        raise InvalidKey(structure.refusal)
    if structure.algorithm in OCTET_ALGORITHMS:
        parts = structure.scalar, structure.point
        # The device checks the private value, which for Ed25519 may also be 64 bytes.
        if structure.point is not None and len(structure.point) != _OCTET_KEY_BYTES:
            raise InvalidKey(
                f"expected a public key of {_OCTET_KEY_BYTES} bytes, and the file's has "
                f"{len(structure.point)}"
            )
        return (StoredX25519 if structure.algorithm == "X25519" else StoredEd25519)(*parts)
    curves = map(_curve, structure.domains or parameters)
    curve = next(curves, None)
    if curve is None:
        raise InvalidCurve("the key does not say which curve it is on")
    if any(other != curve for other in curves):
        raise InvalidCurve("the file names two different curves for the key")
    if structure.d is not None and not structure.point:
        return StoredKey(curve, structure.d, None)
    return StoredKey(curve, structure.d, as_point(curve, structure.point))


@lru_cache(maxsize=16)
def _curve(domain: Domain) -> Curve:
    if isinstance(domain, str):
        if domain in (get_curve(name).oid for name in curve_names()):
            return get_curve(domain)
        name = keys.NamedCurve.map(domain)[:40]
        raise InvalidCurve(f"the key's curve, {name}, is not one of {', '.join(curve_names())}")
    p, a, b, generator, order, cofactor = domain
    if p is None:
        raise InvalidCurve("the key's curve has a binary field with no usable polynomial basis")
    if isinstance(p, Polynomial):
        check_field(p, a, b)
        point = decode_point(generator, p, a, b)
        return get_curve(
            BinaryCurve(
                polynomial=p, a=a, b=b, generator=point, order=order, cofactor=cofactor or None
            )
        )
    # A compressed generator needs a square root, and that needs a prime.
    check_prime("p", p, above=3)
    point = decode_point(generator, p, a, b)
    return get_curve(Curve(p=p, a=a, b=b, generator=point, order=order, cofactor=cofactor or None))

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
# Each may take seconds: to derive its key from the password, or to check its own curve.
_MAX_COPIES = 4

_OTHER_KEY_FORMATS = {
    rb"PuTTY-User-Key-File": "a PuTTY key: export it from PuTTYgen as an OpenSSH key",
    rb"BEGIN SSH2 ENCRYPTED": "an ssh.com private key, which is for RSA or DSA",
    rb"BEGIN PGP (PUBLIC|PRIVATE) KEY": "an OpenPGP key, which cannot be used here",
    rb"BEGIN [DR]SA (PUBLIC|PRIVATE) KEY": "an RSA or DSA key, not an elliptic-curve key",
    rb"BEGIN ENCRYPTED (COSIGN|SIGSTORE) PRIVATE KEY": (
        "a private key under Cosign's own cipher, which is not supported; its public key is"
    ),
    rb"\A\xfe\xed\xfe\xed": (
        "a Java key store: convert it with `keytool -importkeystore -srckeystore FILE "
        "-destkeystore NEW -deststoretype PKCS12`"
    ),
}
# A sequence, PKCS#12's version and another sequence or neither, and an identifier of PKCS#7.
_CONTAINER = re.compile(
    rb"\x30.{1,5}(\x02\x01\x03\x30.{1,5})?\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07", re.DOTALL
)
_OPENSSH_PUBLIC = re.compile(rb"\0\0\0.(ssh|ecdsa|sk)-", re.DOTALL)
_PRIVATE_LABEL = re.compile("(EC |ECDSA |SM2 |OPENSSH |ENCRYPTED )?PRIVATE KEY")
_OCTET_KEY_BYTES = 32

KeyData: TypeAlias = BytesLike | str | Mapping[str, Any]
"""A key file's contents, or a JWK as `json.loads` gives it."""
_Found: TypeAlias = list[tuple[Armored, Structure]]


def read_key(data: KeyData, password: BytesLike | str | None) -> Stored:
    """The one key that a file means. Raises `InvalidKey`, which says why there is none."""
    contents = _contents(data)
    check_password_type(password)
    found = _survey(contents)
    candidates = _best_candidates(found, password)
    if not candidates:
        raise _why_no_key(contents, has_parameters=bool(found))
    # `openssl ecparam -genkey` writes the curve in a block of its own.
    loose = tuple(held.domains[0] for _, held in found if held.kind == Kind.PARAMETERS)
    _check_few(set(loose), "curves")
    first, *others = candidates
    key = _resolve(first, loose)
    for other in others:
        if _essence(_resolve(other, loose)) != _essence(key):
            raise InvalidKey("the file holds several different keys: keep only the one to use")
    return key


def _check_few(found: Collection[object], what: str) -> None:
    if len(found) > _MAX_COPIES:
        raise InvalidKey(f"the file holds more than {_MAX_COPIES} {what}: keep only the one to use")


def _essence(key: Stored) -> object:
    """A private key is the same with or without its point."""
    curve, private, public = key.parts
    return curve, private or public


def read_curve(data: bytes) -> Curve:
    """The curve of a file of parameters, or of the key that it holds."""
    for _, held in _survey(_contents(data)):
        if held.domains:
            return _curve(held.domains[0])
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


def _survey(contents: bytes) -> _Found:
    blocks = dict.fromkeys(find_blocks(contents))
    if len(blocks) > _MAX_BLOCKS:
        raise InvalidKey(f"this is no key file: it has more than {_MAX_BLOCKS} PEM blocks or lines")
    found = []
    for block in blocks:
        structures = _recognize(block)
        found += [(block, structure) for structure in structures]
        if not structures and _PRIVATE_LABEL.fullmatch(block.label):
            # Falling back on a certificate beside it would hide the damage.
            raise InvalidKey("the private key is damaged or cut short")
    return found


def _recognize(block: Armored) -> list[Structure]:
    """What a block holds. The reader of a rarer format is loaded when a file needs it."""
    if block.label == JWK_LABEL:
        from pynq_driver.crypto.keys.formats.jwk import read_jwks

        return read_jwks(block.der.decode(errors="replace"))
    if block.der.startswith(OPENSSH_MAGIC) or _OPENSSH_PUBLIC.match(block.der):
        from pynq_driver.crypto.keys.formats.openssh import recognize_openssh

        return [recognize_openssh(block.der)]
    if _CONTAINER.match(block.der):
        from pynq_driver.crypto.keys.formats.containers import recognize_container

        return [recognize_container(block.der)]
    return [structure] if (structure := recognize(block)) else []


def _best_candidates(found: _Found, password: BytesLike | str | None) -> list[Structure]:
    """The elliptic-curve keys of the most preferred kind."""
    foreign = None
    for kind in (Kind.PRIVATE, Kind.ENCRYPTED, Kind.PUBLIC, Kind.CERTIFICATE):
        of_kind = [(block, held) for block, held in found if held.kind == kind]
        if kind == Kind.CERTIFICATE:
            # Later certificates are the first one's issuers, as are all beside another sort of key.
            of_kind = [] if foreign else of_kind[:1]
        if kind == Kind.ENCRYPTED:
            _check_few(of_kind, "encrypted keys")
        _check_few([held for _, held in of_kind if _is_usable(held)], "keys")
        candidates = [key for block, held in of_kind for key in _opened(block, held, password)]
        if usable := list(filter(_is_usable, candidates)):
            return usable
        foreign = foreign or next((held.algorithm for held in candidates), None)
    if foreign:
        raise InvalidKey(
            f"this key is for {foreign}, which is not supported: "
            "use a key for ECDSA, ECDH, SM2, Ed25519 or X25519"
        )
    return []


def _is_usable(held: Structure) -> bool:
    return held.algorithm in ("ec", *OCTET_ALGORITHMS)


def _opened(block: Armored, held: Structure, password: BytesLike | str | None) -> list[Structure]:
    """The keys in a block, taken out of their container and decrypted."""
    if held.container == "openssh":
        from pynq_driver.crypto.keys.formats.openssh import open_openssh

        return open_openssh(block.der, password)
    if held.container == "pkcs12":
        from pynq_driver.crypto.keys.formats.containers import open_pkcs12

        return open_pkcs12(block.der, password)
    if held.kind != Kind.ENCRYPTED:
        return [held]
    if block.encryption and block.label.startswith(("RSA ", "DSA ")):
        return [Structure(Kind.PRIVATE, block.label[:3])]
    structure = recognize(Armored(block.label, decrypt(block, password)))
    if structure is None or structure.kind != Kind.PRIVATE:
        raise InvalidPassword(WRONG_PASSWORD)
    return [structure]


def _other_format(contents: bytes) -> str | None:
    matches = (what for pattern, what in _OTHER_KEY_FORMATS.items() if re.search(pattern, contents))
    return next(matches, None)


def _why_no_key(contents: bytes, *, has_parameters: bool) -> InvalidKey:
    from pynq_driver.crypto.keys.formats.bare import NoKeyFound, describe_bare

    if what := _other_format(contents):
        return InvalidKey(f"this is {what}")
    if b"BEGIN SSH2 PUBLIC KEY" in contents:
        return InvalidKey("the OpenSSH key is damaged or cut short")
    if has_parameters:
        return InvalidKey("the file holds a curve's parameters, but no key")
    if not contents.strip():
        return InvalidKey("the key file is empty")
    if re.fullmatch(rb"[ -~]{1,255}\.(pem|der|key|pub|crt|p12|pfx|jwk|json)", contents):
        return InvalidKey("this is a file's name, where its contents are needed")
    if what := describe_bare(contents):
        return NoKeyFound(
            f"this appears to be {what}, which does not say its curve: name that with --curve, "
            "or in Python use private_key or public_key"
        )
    return NoKeyFound(
        "found no key: expected PKCS#8, SEC 1, a public key, a certificate or a request for one, "
        "PKCS#12, PKCS#7, an OpenSSH key or a JSON Web Key"
    )


def _resolve(structure: Structure, loose: tuple[Domain, ...]) -> Stored:
    if structure.refusal:
        raise InvalidKey(structure.refusal)
    if structure.algorithm in OCTET_ALGORITHMS:
        parts = structure.scalar, structure.point
        if {len(part) for part in parts if part is not None} != {_OCTET_KEY_BYTES}:
            raise InvalidKey(f"the key is damaged: its parts must have {_OCTET_KEY_BYTES} bytes")
        return (StoredX25519 if structure.algorithm == "X25519" else StoredEd25519)(*parts)
    curves = map(_curve, structure.domains or loose)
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

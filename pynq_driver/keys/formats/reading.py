"""Choosing the key that a file means, or saying why it holds none."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache

from asn1crypto import keys

from hw.spec.polynomials import Polynomial
from pynq_driver.curves import BinaryCurve, Curve, curve_names, get_curve
from pynq_driver.curves.binary import check_field
from pynq_driver.curves.checks import Point, check_prime
from pynq_driver.curves.points import as_point, decode_point
from pynq_driver.errors import InvalidCurve, InvalidKey, InvalidPassword
from pynq_driver.keys.formats.armor import Armored, find_blocks
from pynq_driver.keys.formats.passwords import WRONG_PASSWORD, check_password_type, decrypt
from pynq_driver.keys.formats.structures import Domain, Kind, Structure, recognize
from pynq_driver.schemes.hashes import BytesLike

MAX_KEY_FILE_BYTES = 1 << 20
_MAX_BLOCKS = 500
# Each may take seconds: to derive its key from the password, or to check its own curve.
_MAX_COPIES = 4

_OTHER_KEY_FORMATS = {
    rb"BEGIN OPENSSH PRIVATE KEY": "an OpenSSH key: convert a copy with `ssh-keygen -p -m PKCS8`",
    rb"ecdsa-sha2-nistp|ssh-rsa |ssh-ed25519 |BEGIN SSH2": (
        "an OpenSSH public key: convert it with `ssh-keygen -e -m PKCS8`"
    ),
    rb'"kty"\s*:': "a JSON Web Key: convert it to PEM",
    rb"BEGIN PGP (PUBLIC|PRIVATE) KEY": "an OpenPGP key",
    rb"BEGIN [DR]SA (PUBLIC|PRIVATE) KEY": "an RSA or DSA key, not an elliptic-curve key",
}


@dataclass(frozen=True)
class StoredKey:
    """A private key has `d`, and perhaps its `point`. A public key has only the point."""

    curve: Curve
    d: int | None = field(repr=False)
    point: Point | None


@dataclass(frozen=True)
class StoredX25519:
    """Either a private key's scalar or a public key's u."""

    scalar: bytes | None = field(repr=False)
    u: bytes | None


def read_key(data: BytesLike | str, password: BytesLike | str | None) -> StoredKey | StoredX25519:
    contents = _contents(data)
    check_password_type(password)
    found = _survey(contents)
    candidates = _best_candidates(found, password)
    if not candidates:
        raise InvalidKey(_why_no_key(contents, has_parameters=bool(found)))
    # `openssl ecparam -genkey` writes the curve in a block of its own.
    loose = tuple(held.domains[0] for _, held in found if held.kind == Kind.PARAMETERS)
    _check_few(candidates, "keys")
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


def _essence(key: StoredKey | StoredX25519) -> object:
    """A private key is the same with or without its point."""
    return (key.curve, key.d or key.point) if isinstance(key, StoredKey) else key


def holds_key(contents: bytes) -> bool:
    """Whether this may be a key or a certificate of any sort, usable here or not."""
    for block in find_blocks(contents):
        held = recognize(block)
        if "KEY" in block.label or (held and held.kind != Kind.PARAMETERS):
            return True
    return _other_format(contents) is not None


def read_curve(data: bytes) -> Curve:
    """The curve of a file of parameters, or of the key that it holds."""
    for _, held in _survey(_contents(data)):
        if held.domains:
            return _curve(held.domains[0])
    raise InvalidCurve("found no curve: expected EC parameters or an unencrypted key")


def _contents(data: BytesLike | str) -> bytes:
    if not isinstance(data, BytesLike | str):
        raise InvalidKey(f"a key is loaded from a file's contents, not from {type(data).__name__}")
    if len(data) > MAX_KEY_FILE_BYTES:
        raise InvalidKey("this is no key file: it is larger than 1 MB")
    return data.encode(errors="replace") if isinstance(data, str) else bytes(data)


def _survey(contents: bytes) -> list[tuple[Armored, Structure]]:
    blocks = dict.fromkeys(find_blocks(contents))
    if len(blocks) > _MAX_BLOCKS:
        raise InvalidKey(f"this is no key file: it has more than {_MAX_BLOCKS} PEM blocks")
    found = []
    for block in blocks:
        structure = recognize(block)
        if structure:
            found.append((block, structure))
        elif re.fullmatch("(EC |ECDSA |SM2 |ENCRYPTED )?PRIVATE KEY", block.label):
            # Falling back on a certificate beside it would hide the damage.
            raise InvalidKey("the private key is damaged or cut short")
    return found


def _best_candidates(
    found: list[tuple[Armored, Structure]], password: BytesLike | str | None
) -> list[Structure]:
    """The elliptic-curve keys of the most preferred kind."""
    foreign = None
    for kind in (Kind.PRIVATE, Kind.ENCRYPTED, Kind.PUBLIC, Kind.CERTIFICATE):
        blocks = [block for block, held in found if held.kind == kind]
        if kind == Kind.ENCRYPTED:
            _check_few(blocks, "encrypted keys")
            candidates = [_unlock(block, password) for block in blocks]
        else:
            candidates = [held for _, held in found if held.kind == kind]
        if kind == Kind.CERTIFICATE:
            # Later certificates are the first one's issuers, as are all beside another sort of key.
            candidates = [] if foreign else candidates[:1]
        if usable := [held for held in candidates if held.algorithm in ("ec", "x25519")]:
            return usable
        foreign = foreign or next((held.algorithm for held in candidates), None)
    if foreign:
        raise InvalidKey(f"this key is for {foreign[:40].upper()}, not for ECDSA or ECDH")
    return []


def _unlock(block: Armored, password: BytesLike | str | None) -> Structure:
    if block.encryption and block.label.startswith(("RSA ", "DSA ")):
        return Structure(Kind.PRIVATE, block.label[:3])
    structure = recognize(Armored(block.label, decrypt(block, password)))
    if structure is None or structure.kind != Kind.PRIVATE:
        raise InvalidPassword(WRONG_PASSWORD)
    return structure


def _other_format(contents: bytes) -> str | None:
    matches = (what for pattern, what in _OTHER_KEY_FORMATS.items() if re.search(pattern, contents))
    return next(matches, None)


def _why_no_key(contents: bytes, *, has_parameters: bool) -> str:
    if what := _other_format(contents):
        return f"this is {what}"
    if has_parameters:
        return "the file holds a curve's parameters, but no key"
    if not contents.strip():
        return "the key file is empty"
    if re.fullmatch(rb"[ -~]{1,255}\.(pem|der|key|pub|crt)", contents):
        return "this is a file's name, where its contents are needed"
    return "found no key: expected PKCS#8, SEC 1, a public key or a certificate, in PEM or DER"


def _resolve(structure: Structure, loose: tuple[Domain, ...]) -> StoredKey | StoredX25519:
    if structure.algorithm == "x25519":
        return StoredX25519(structure.scalar, structure.point)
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

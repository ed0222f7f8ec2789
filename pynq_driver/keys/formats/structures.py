"""Telling the ASN.1 structures in key files apart by their content, and taking out their fields."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any, NamedTuple, TypeAlias

from asn1crypto import core, keys

from pynq_driver.curves.curve import SM2_OID
from pynq_driver.keys.formats.armor import Armored
from pynq_driver.keys.formats.fields import read_field
from pynq_driver.schemes.der import within_limits

# Far above any key or usual certificate. It bounds the time that one block can take to parse.
_MAX_DER_BYTES = 1 << 15


class Kind(IntEnum):
    """In order of preference, where a file holds several."""

    PRIVATE = auto()
    ENCRYPTED = auto()
    PUBLIC = auto()
    CERTIFICATE = auto()
    PARAMETERS = auto()


class SpelledOut(NamedTuple):
    p: int | None
    """As `read_field` gives it."""
    a: int
    b: int
    generator: bytes
    order: int
    cofactor: int | None


Domain: TypeAlias = str | SpelledOut
"""A curve as a file states it: a dotted identifier, or its parameters."""


@dataclass(frozen=True)
class Structure:
    kind: Kind
    algorithm: str = "ec"
    domains: tuple[Domain, ...] = ()
    d: int | None = field(default=None, repr=False)
    point: bytes | None = None
    scalar: bytes | None = field(default=None, repr=False)
    """X25519's private key, in place of `d`."""


def recognize(block: Armored) -> Structure | None:
    """What the block holds, whatever its label says."""
    if block.encryption:
        return Structure(Kind.ENCRYPTED)
    if len(block.der) <= _MAX_DER_BYTES and within_limits(block.der):
        for parse in _PARSERS:
            # asn1crypto raises errors of many kinds, and their messages quote the input.
            with suppress(Exception):
                return parse(block.der)
    return None


def _load(spec: Any, der: bytes, *telling_fields: str) -> Any:
    """asn1crypto checks a field's type only when the field is read."""
    structure = spec.load(der)
    for name in telling_fields:
        structure[name]
    return structure


def _wrapped(octets: Any) -> bytes:
    """The DER inside a string, which the check of the whole has passed over."""
    if not within_limits(der := bytes(octets)):
        raise ValueError
    return der


def _domains(parameters: Any) -> tuple[Domain, ...]:
    if not isinstance(parameters, keys.ECDomainParameters) or parameters.name == "implicit_ca":
        return ()
    if parameters.name == "named":
        return (parameters.chosen.dotted,)
    domain = parameters.chosen
    a, b = (int.from_bytes(domain["curve"][name].native, "big") for name in "ab")
    p = read_field(domain["field_id"])
    order, cofactor = int(domain["order"]), domain["cofactor"].native
    return (SpelledOut(p, a, b, bytes(domain["base"]), order, cofactor),)


def _sec1(der: bytes, outer: tuple[Domain, ...] = ()) -> Structure:
    key = _load(keys.ECPrivateKey, der, "version")
    return Structure(
        Kind.PRIVATE,
        domains=outer + _domains(key["parameters"]),
        d=int.from_bytes(key["private_key"].contents, "big"),
        point=key["public_key"].native,
    )


def _pkcs8(der: bytes) -> Structure:
    info = _load(keys.PrivateKeyInfo, der, "version")
    algorithm = info["private_key_algorithm"]
    if algorithm["algorithm"].native == "x25519":
        scalar = core.OctetString.load(_wrapped(info["private_key"]), strict=True).native
        return Structure(Kind.PRIVATE, "x25519", scalar=scalar)
    if algorithm["algorithm"].native != "ec":
        return Structure(Kind.PRIVATE, algorithm["algorithm"].native)
    return _sec1(_wrapped(info["private_key"]), _domains(algorithm["parameters"]))


def _encrypted_pkcs8(der: bytes) -> Structure:
    _load(keys.EncryptedPrivateKeyInfo, der, "encryption_algorithm", "encrypted_data")
    return Structure(Kind.ENCRYPTED)


def _public_key_info(der: bytes, kind: Kind = Kind.PUBLIC) -> Structure:
    info = keys.PublicKeyInfo.load(der)
    algorithm = info["algorithm"]
    if algorithm["algorithm"].native == "x25519":
        return Structure(kind, "x25519", point=info["public_key"].native)
    if algorithm["algorithm"].native != "ec":
        return Structure(kind, algorithm["algorithm"].native)
    point = info["public_key"].native
    return Structure(kind, domains=_domains(algorithm["parameters"]), point=point)


def _with_sm2_as_algorithm(der: bytes) -> Structure:
    """Some tools put the curve's identifier where the algorithm's belongs."""
    fields = core.Sequence.load(der)
    private = isinstance(fields[0], core.Integer)
    algorithm, key = fields[int(private)], fields[1 + private]
    if algorithm[0].dotted != SM2_OID:
        raise ValueError
    if private:
        return _sec1(_wrapped(key), (SM2_OID,))
    return Structure(Kind.PUBLIC, domains=(SM2_OID,), point=key.contents[1:])


def _pkcs1(der: bytes) -> Structure:
    _load(keys.RSAPrivateKey, der, "version", "coefficient")
    return Structure(Kind.PRIVATE, "rsa")


def _certificate(der: bytes) -> Structure:
    from asn1crypto import x509  # Large, and few key files need it.

    info = x509.Certificate.load(der)["tbs_certificate"]["subject_public_key_info"]
    return _public_key_info(info.dump(), Kind.CERTIFICATE)


def _parameters(der: bytes) -> Structure:
    (domain,) = _domains(keys.ECDomainParameters.load(der, strict=True))
    return Structure(Kind.PARAMETERS, domains=(domain,))


_PARSERS: tuple[Callable[[bytes], Structure], ...] = (
    _with_sm2_as_algorithm,
    _pkcs8,
    _sec1,
    _encrypted_pkcs8,  # It begins as a public key does.
    _public_key_info,
    _pkcs1,
    _parameters,
    _certificate,
)

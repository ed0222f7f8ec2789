"""Parsers for the ASN.1 structures in key files."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from typing import Any, ClassVar, NamedTuple, TypeAlias

from asn1crypto import core, keys

from pynq_driver.crypto.curves.curve import SM2_OID
from pynq_driver.crypto.keys.formats.armor import Armored
from pynq_driver.crypto.keys.formats.fields import read_field
from pynq_driver.crypto.schemes.der import within_limits

# Far above any key or usual certificate. It bounds the time that one block can take to parse.
_MAX_DER_BYTES = 1 << 15

OPENSSH_MAGIC = b"openssh-key-v1\0"
OCTET_ALGORITHMS = ("X25519", "ED25519")
"""The algorithms whose keys are strings of 32 bytes."""

_EC = "1.2.840.10045.2.1"
_NIST_SIGNATURES, _NIST_KEMS = "2.16.840.1.101.3.4.3.", "2.16.840.1.101.3.4.4."
_ALGORITHMS = {
    _EC: "ec",
    "1.3.101.110": "X25519",
    "1.3.101.111": "X448",
    "1.3.101.112": "ED25519",
    "1.3.101.113": "ED448",
    "1.2.840.113549.1.1.1": "RSA",
    "1.2.840.113549.1.1.7": "RSA-OAEP",
    "1.2.840.113549.1.1.10": "RSA-PSS",
    "1.2.840.10040.4.1": "DSA",
    "1.2.840.113549.1.3.1": "Diffie-Hellman (DH) in a finite field",
    "1.2.840.10046.2.1": "Diffie-Hellman (DH) in a finite field",
    **dict.fromkeys(("1.2.643.2.2.19", "1.2.643.7.1.1.1.1", "1.2.643.7.1.1.1.2"), "GOST"),
    **{f"{_NIST_SIGNATURES}{last}": "ML-DSA" for last in range(17, 20)},
    **{f"{_NIST_SIGNATURES}{last}": "SLH-DSA" for last in range(20, 32)},
    **{f"{_NIST_KEMS}{last}": "ML-KEM" for last in range(1, 4)},
}


class Kind(IntEnum):
    """The kinds of block that hold a key. In order of preference, where a file holds several."""

    PRIVATE = auto()
    ENCRYPTED = auto()
    PUBLIC = auto()
    CERTIFICATE = auto()
    PARAMETERS = auto()


class ExplicitParameters(NamedTuple):
    """A curve's parameters, where a key file gives them in place of a name."""

    p: int | None
    """The field's prime or polynomial, or None if the file gives no polynomial basis."""
    a: int
    b: int
    generator: bytes
    order: int
    cofactor: int | None


Domain: TypeAlias = str | ExplicitParameters
"""A curve as a file states it: a dotted identifier, or its parameters."""


@dataclass(frozen=True)
class Structure:
    """What one block of a file holds, before its curve and its values are checked."""

    kind: Kind
    algorithm: str = "ec"
    domains: tuple[Domain, ...] = ()
    d: int | None = field(default=None, repr=False)
    point: bytes | None = None
    scalar: bytes | None = field(default=None, repr=False)
    """The private key of one of `OCTET_ALGORITHMS`, in place of `d`."""
    container: str | None = None
    """Either "openssh" or "pkcs12", if the key has yet to be taken out of one."""
    refusal: str | None = None
    """Why the key cannot be used. It is raised only if the file has no usable key before it."""

    @classmethod
    def refused(cls, why: str, kind: Kind = Kind.PUBLIC) -> "Structure":
        """Make the structure of a key that cannot be used."""
        return cls(kind, refusal=why)

    def as_kind(self, kind: Kind) -> "Structure":
        """Copy the structure with another `kind`."""
        return replace(self, kind=kind)


# asn1crypto's own classes for keys raise on an algorithm that they do not know.
class _Algorithm(core.Sequence):
    _fields: ClassVar = [
        ("algorithm", core.ObjectIdentifier),
        ("parameters", core.Any, {"optional": True}),
    ]


class _PublicKeyInfo(core.Sequence):
    _fields: ClassVar = [("algorithm", _Algorithm), ("public_key", core.OctetBitString)]


class _PrivateKeyInfo(core.Sequence):
    """RFC 5958's second version, which may also hold the public key."""

    _fields: ClassVar = [
        ("version", core.Integer),
        ("algorithm", _Algorithm),
        ("private_key", core.OctetString),
        ("attributes", core.Set, {"implicit": 0, "optional": True}),
        ("public_key", core.OctetBitString, {"implicit": 1, "optional": True}),
    ]


def recognize(block: Armored) -> Structure | None:
    """Parse a block as the first structure that fits, whatever its label says."""
    if block.encryption:
        return Structure(Kind.ENCRYPTED)
    if len(block.der) <= _MAX_DER_BYTES and within_limits(block.der):
        for parse in _PARSERS:
            # asn1crypto raises errors of many kinds, and their messages quote the input.
            with suppress(Exception):
                return parse(block.der)
    return None


def _load(spec: Any, der: bytes, *checked_fields: str) -> Any:
    """Parse DER and read these fields, since asn1crypto checks a field's type only then."""
    structure = spec.load(der)
    for name in checked_fields:
        structure[name]
    return structure


def _inner_der(octets: Any) -> bytes:
    """The DER inside an OCTET STRING. The outer check of the limits does not look into strings."""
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
    return (ExplicitParameters(p, a, b, bytes(domain["base"]), order, cofactor),)


def _sec1(der: bytes, outer: tuple[Domain, ...] = ()) -> Structure:
    key = _load(keys.ECPrivateKey, der, "version")
    return Structure(
        Kind.PRIVATE,
        domains=outer + _domains(key["parameters"]),
        d=int.from_bytes(key["private_key"].contents, "big"),
        point=key["public_key"].native,
    )


def _algorithm(identifier: Any) -> tuple[str, tuple[Domain, ...]]:
    """Give an AlgorithmIdentifier's name, and for "ec" the curve if it states one."""
    dotted, parameters = identifier["algorithm"].dotted, identifier["parameters"]
    if dotted != _EC or isinstance(parameters, core.Void):
        return _ALGORITHMS.get(dotted, f"the algorithm {dotted[:60]}"), ()
    return "ec", _domains(keys.ECDomainParameters.load(parameters.dump()))


def _pkcs8(der: bytes) -> Structure:
    info = _load(_PrivateKeyInfo, der, "version", "private_key")
    algorithm, domains = _algorithm(info["algorithm"])
    if algorithm in OCTET_ALGORITHMS:
        scalar = core.OctetString.load(_inner_der(info["private_key"]), strict=True).native
        return Structure(Kind.PRIVATE, algorithm, point=info["public_key"].native, scalar=scalar)
    if algorithm != "ec":
        return Structure(Kind.PRIVATE, algorithm)
    return _sec1(_inner_der(info["private_key"]), domains)


def _encrypted_pkcs8(der: bytes) -> Structure:
    _load(keys.EncryptedPrivateKeyInfo, der, "encryption_algorithm", "encrypted_data")
    return Structure(Kind.ENCRYPTED)


def _public_key_info(der: bytes, kind: Kind = Kind.PUBLIC) -> Structure:
    info = _PublicKeyInfo.load(der)
    algorithm, domains = _algorithm(info["algorithm"])
    return Structure(kind, algorithm, domains, point=info["public_key"].native)


def _with_sm2_as_algorithm(der: bytes) -> Structure:
    """Parse a key that has SM2's curve in place of its algorithm, as some tools write it."""
    fields = core.Sequence.load(der)
    private = isinstance(fields[0], core.Integer)
    algorithm, key = fields[int(private)], fields[1 + private]
    if algorithm[0].dotted != SM2_OID:
        raise ValueError
    if private:
        return _sec1(_inner_der(key), (SM2_OID,))
    return Structure(Kind.PUBLIC, domains=(SM2_OID,), point=key.contents[1:])


def _certificate(der: bytes) -> Structure:
    from asn1crypto import x509  # Large, and few key files need it.

    info = x509.Certificate.load(der)["tbs_certificate"]["subject_public_key_info"]
    return _public_key_info(info.dump(), Kind.CERTIFICATE)


def _request(der: bytes) -> Structure:
    from asn1crypto import csr

    info = csr.CertificationRequest.load(der)["certification_request_info"]["subject_pk_info"]
    return _public_key_info(info.dump(), Kind.CERTIFICATE)


def _parameters(der: bytes) -> Structure:
    (domain,) = _domains(keys.ECDomainParameters.load(der, strict=True))
    return Structure(Kind.PARAMETERS, domains=(domain,))


_PARSERS: tuple[Callable[[bytes], Structure], ...] = (
    _with_sm2_as_algorithm,
    _pkcs8,
    _sec1,
    _encrypted_pkcs8,  # Before the next, which would accept its first fields.
    _public_key_info,
    _parameters,
    _certificate,
    _request,
)

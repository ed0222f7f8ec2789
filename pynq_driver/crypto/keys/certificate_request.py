"""Certificate signing requests (PKCS #10, RFC 2986)."""

import ipaddress
import re
from collections.abc import Sequence
from typing import Any

from asn1crypto import csr, keys, pem, x509

from pynq_driver.crypto.keys.private import PrivateKey
from pynq_driver.crypto.keys.signing import Signs
from pynq_driver.errors import InvalidArgument, InvalidKey

_ATTRIBUTES = {
    # OpenSSL's name: asn1crypto's name, and RFC 5280's limit on its characters.
    "CN": ("common_name", 64),
    "O": ("organization_name", 64),
    "OU": ("organizational_unit_name", 64),
    "L": ("locality_name", 128),
    "ST": ("state_or_province_name", 128),
    "C": ("country_name", 2),
    "DC": ("domain_component", 63),
    "serialNumber": ("serial_number", 64),
    "emailAddress": ("email_address", 255),
}
_SPELLINGS = {name.lower(): name for name in _ATTRIBUTES}
_HOST = r"[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*"
_EMAIL = rf"[!-?A-~]+@{_HOST}"
_RESTRICTED = {
    "C": ("[A-Za-z]{2}", "two letters, such as DE"),
    "DC": ("[A-Za-z0-9_-]+", "one part of a host's name"),
    "serialNumber": ("[A-Za-z0-9 '()+,./:=?-]+", "letters, digits, spaces and '()+,./:=?-"),
    "emailAddress": (_EMAIL, "an address in ASCII"),
}
"""Those that X.509 does not store as UTF-8, with what each may hold."""
_ALTERNATIVES = {
    "dns": ("dns_name", rf"(\*\.)?{_HOST}"),
    "email": ("rfc822_name", _EMAIL),
    "uri": ("uniform_resource_identifier", r"[A-Za-z][A-Za-z0-9+.-]*:[!-~]+"),
}
_SM2_WITH_SM3 = "1.2.156.10197.1.501"


def parse_subject(text: str) -> x509.Name:
    """Read `O=Plant,CN=gateway` or `/O=Plant/CN=gateway`, keeping the order.

    A backslash makes the next character, such as a comma, part of the value.
    """
    separator = "/" if text.startswith("/") else ","
    if not text.isprintable() or not re.fullmatch(r"(\\.|[^\\])*", text):
        raise InvalidArgument("the subject has an unprintable character, or ends in a backslash")
    if not (parts := re.findall(rf"(?:\\.|[^\\{separator}])+", text.strip())):
        raise InvalidArgument("the subject is empty: give one such as CN=gateway")
    names = [x509.RelativeDistinguishedName([_attribute(part)]) for part in parts]
    return x509.Name(name="", value=x509.RDNSequence(names))


def _attribute(part: str) -> x509.NameTypeAndValue:
    given, equals, escaped = (each.strip() for each in part.partition("="))
    if not equals or (name := _SPELLINGS.get(given.lower())) is None:
        raise InvalidArgument(
            f"{part.strip()!r} in the subject is not NAME=VALUE, with a NAME among "
            f"{', '.join(_ATTRIBUTES)}. Write a comma in a value as \\,"
        )
    kind, longest = _ATTRIBUTES[name]
    value: Any = re.sub(r"\\(.)", r"\1", escaped)
    if name not in _RESTRICTED:
        text, value = value, x509.DirectoryString(name="utf8_string", value=value)
    elif not re.fullmatch(_RESTRICTED[name][0], text := value):
        raise InvalidArgument(f"the subject's {name} takes {_RESTRICTED[name][1]}, not {text!r}")
    elif name in ("C", "serialNumber"):
        value = x509.DirectoryString(name="printable_string", value=value)
    if not 0 < len(text) <= longest:
        raise InvalidArgument(
            f"the subject's {name} has {len(text)} characters, not 1 to {longest}"
        )
    return x509.NameTypeAndValue({"type": kind, "value": value})


def parse_alternative_name(text: str) -> x509.GeneralName:
    """Read a subject alternative name as OpenSSL writes it, such as `DNS:gateway.local`."""
    kind, _, value = text.strip().partition(":")
    if kind.lower() == "ip":
        try:
            address = ipaddress.ip_address(ipaddress.ip_address(value).packed)
        except ValueError:
            raise InvalidArgument(f"{value!r} is not an IP address") from None
        return x509.GeneralName(name="ip_address", value=str(address))
    name, pattern = _ALTERNATIVES.get(kind.lower(), (None, ""))
    if name is None or not re.fullmatch(pattern, value):
        raise InvalidArgument(
            f"{text!r} is not one name in ASCII, written as DNS:HOST, IP:ADDRESS, "
            "email:ADDRESS or URI:URI"
        )
    general = x509.GeneralName(name=name, value=value)
    general.chosen.contents = value.encode()  # asn1crypto would normalize a URI.
    return general


def request_pem(key: Any, subject: x509.Name, alternatives: Sequence[x509.GeneralName]) -> bytes:
    """Make a request for this key's certificate, signed with its curve's usual hash."""
    public = keys.PublicKeyInfo.load(key.public_key().to_der())
    if not isinstance(key, Signs):
        raise InvalidKey("a request must be signed by its key, and an X25519 key cannot sign")
    algorithm = "ed25519"
    if isinstance(key, PrivateKey):
        algorithm = _SM2_WITH_SM3 if key.curve.sm2 else f"{key.curve.default_hash}_ecdsa"
    extension = {"extn_id": "subject_alt_name", "extn_value": list(alternatives)}
    wishes = [{"type": "extension_request", "values": [[extension]]}] if alternatives else []
    body = csr.CertificationRequestInfo(
        {"version": "v1", "subject": subject, "subject_pk_info": public, "attributes": wishes}
    )
    request = {
        "certification_request_info": body,
        "signature_algorithm": {"algorithm": algorithm},
        "signature": key.sign(body.dump()),
    }
    return pem.armor("CERTIFICATE REQUEST", csr.CertificationRequest(request).dump())

"""The certificates that lie beside a named key.

Clients are sent only what parses as a certificate, and never a file as it stands.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from pynq_driver.common.text import decode_text
from pynq_driver.crypto.keys.formats.armor import find_blocks
from pynq_driver.errors import InvalidKey
from pynq_driver.server.store import read_file

MOST_BYTES = 64 << 10
_SSH_LINE = re.compile(r"-cert-v01@openssh\.com[ \t]+((?:[A-Za-z0-9+/]{4})+(?:\S{2,3}={1,2})?)")


class Fields(NamedTuple):
    """The parts of an X.509 certificate that the service and its token use, each in DER."""

    public_key: bytes
    subject: bytes
    issuer: bytes
    serial_number: bytes


def fields_of(der: bytes) -> Fields:
    """Cut a certificate into its parts. They stay unparsed, so that any algorithm will do."""
    from asn1crypto.x509 import Certificate

    signed = Certificate.load(der, strict=True)["tbs_certificate"]
    names = "subject_public_key_info", "subject", "issuer", "serial_number"
    return Fields(*(signed[name].dump() for name in names))


def read_chain(path: Path, is_the_keys: Callable[[bytes], bool]) -> tuple[bytes, ...]:
    """Give the X.509 certificates of a file, in DER. The first must be the key's own."""
    blocks = find_blocks(data := _contents(path))
    chain = [block.der for block in blocks if block.label == "CERTIFICATE"] or [data]
    try:
        first, *_ = map(fields_of, chain)
    except (ValueError, TypeError, KeyError):
        raise InvalidKey(f"its {len(data):,} bytes are not certificates in PEM or DER") from None
    if not is_the_keys(first.public_key):
        raise InvalidKey("its first certificate is for another key")
    return tuple(chain)


def read_ssh_certificate(path: Path, public_point: bytes) -> bytes:
    """Give an OpenSSH certificate in its binary form. It must be whole, and the key's own."""
    found = _SSH_LINE.search(decode_text(_contents(path)))
    try:
        blob = base64.b64decode(found[1] if found else "", validate=True)
        certified = _certified_point(blob)
    except ValueError:
        raise InvalidKey("it is not an OpenSSH certificate, as `ssh-keygen -s` writes") from None
    if certified != public_point:
        raise InvalidKey("it is a certificate for another key")
    return blob


def _certified_point(blob: bytes) -> bytes | None:
    """Walk the fields of PROTOCOL.certkeys. One broken entry would hide all of the agent's keys."""
    stream = BytesIO(blob)

    def take(length: int) -> bytes:
        if length > len(blob) or len(data := stream.read(length)) < length:
            raise ValueError
        return data

    def strings(count: int) -> list[bytes]:
        return [take(int.from_bytes(take(4), "big")) for _ in range(count)]

    kind, _nonce = strings(2)
    if not kind.startswith((b"ecdsa-sha2-", b"ssh-ed25519-")):
        return None
    point = strings(2 if kind.startswith(b"ecdsa") else 1)[-1]
    take(12)  # The serial number and the type.
    strings(2)  # The identity and the principals.
    take(16)  # The time of validity.
    strings(5)  # The options, the extensions, a reserved one, the signer and the signature.
    if stream.read(1):
        raise ValueError
    return point


def _contents(path: Path) -> bytes:
    if len(data := read_file(path)[0]) > MOST_BYTES:
        raise InvalidKey(f"a file of certificates has at most {MOST_BYTES:,} bytes")
    return data

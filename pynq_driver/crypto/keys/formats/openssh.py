"""OpenSSH's private and public keys, which pyca/cryptography reads and writes.

Only a key's type and its cost of unlocking are looked at here, to refuse what would take long.
"""

import base64
import re
from dataclasses import replace
from typing import Any

from pynq_driver.common.arguments import BytesLike
from pynq_driver.crypto.keys.formats import writing
from pynq_driver.crypto.keys.formats.armor import Armored
from pynq_driver.crypto.keys.formats.passwords import NO_PASSWORD, WRONG_PASSWORD, password_bytes
from pynq_driver.crypto.keys.formats.stored import Stored, StoredEd25519, StoredKey
from pynq_driver.crypto.keys.formats.structures import OPENSSH_MAGIC, Kind, Structure, recognize
from pynq_driver.crypto.schemes.optional import require_cryptography
from pynq_driver.errors import InvalidCurve, InvalidKey, InvalidPassword

MOST_ROUNDS = 1000
"""The limit on bcrypt's rounds. ssh-keygen's default is 16 or 24."""

_CURVES = ("P-256", "P-384", "P-521")
_TYPE = re.compile(rb"(ecdsa-sha2-nistp(256|384|521)|ssh-ed25519)(-cert-v01@openssh\.com)?")
_OTHER_TYPES = {
    b"ssh-rsa": "RSA",
    b"ssh-dss": "DSA",
    b"sk-": "a FIDO security key, whose signatures have a form of their own",
}
_UNREADABLE = "cannot read {:,} bytes as a whole OpenSSH key on P-256, P-384, P-521 or Ed25519"


def write_openssh(key: Stored, password: BytesLike | str | None = None) -> bytes:
    """A private key's file, or a public key's line. A private key must come with its point."""
    require_cryptography("write an OpenSSH key")
    from cryptography.hazmat.primitives import serialization as pyca

    private, der = _as_der(key)
    if not private:
        public = pyca.load_der_public_key(der)
        return public.public_bytes(pyca.Encoding.OpenSSH, pyca.PublicFormat.OpenSSH) + b"\n"
    encryption: Any = pyca.NoEncryption()
    if (encoded := password_bytes(password)) is not None:
        _require_bcrypt()
        if not encoded:
            raise InvalidPassword("the password is empty")
        encryption = pyca.BestAvailableEncryption(encoded)
    loaded = pyca.load_der_private_key(der, None)
    try:
        return loaded.private_bytes(pyca.Encoding.PEM, pyca.PrivateFormat.OpenSSH, encryption)
    except ValueError:
        raise InvalidPassword("this release of cryptography takes at most 72 bytes") from None


def _as_der(key: Stored) -> tuple[bool, bytes]:
    """Whether the key is private, and its PKCS#8 or SubjectPublicKeyInfo."""
    if isinstance(key, StoredEd25519):
        if key.seed is not None:
            return True, writing.ed25519_private_file(key.seed).der
        assert key.point is not None
        return False, writing.ed25519_public_file(key.point).der
    if not isinstance(key, StoredKey) or key.curve.name not in _CURVES or not key.curve.oid:
        name = key.curve.name if isinstance(key, StoredKey) else "X25519"
        raise InvalidCurve(
            f"OpenSSH has no keys on {name}, only on {', '.join(_CURVES)} and Ed25519: "
            "write this key as PEM"
        )
    assert key.point is not None
    if key.d is None:
        return False, writing.public_file(key.curve, key.point).der
    return True, writing.private_file(key.curve, key.d, key.point, "pkcs8", None).der


def recognize_openssh(blob: bytes) -> Structure:
    """Read the type of a private or a public key. `open_openssh` then gives its values."""
    private = blob.startswith(OPENSSH_MAGIC)
    kind = Kind.PRIVATE if private else Kind.PUBLIC
    type = _strings(_header(blob)[3] if private else blob, 1)[0]
    for start, algorithm in _OTHER_TYPES.items():
        if type.startswith(start):
            return Structure(kind, algorithm)
    if not _TYPE.fullmatch(type):
        return Structure.refused(_UNREADABLE.format(len(blob)), kind)
    locked = private and _header(blob)[0] != b"none"
    return Structure(Kind.ENCRYPTED if locked else kind, container="openssh")


def open_openssh(blob: bytes, password: BytesLike | str | None) -> list[Structure]:
    """The key in a blob that `recognize_openssh` has passed."""
    require_cryptography("read an OpenSSH key", InvalidKey)
    from cryptography.exceptions import UnsupportedAlgorithm

    cipher = _header(blob)[0] if blob.startswith(OPENSSH_MAGIC) else None
    locked, unreadable = cipher not in (None, b"none"), InvalidKey(_UNREADABLE.format(len(blob)))
    failure: InvalidKey
    try:
        return [_load_public(blob) if cipher is None else _load_private(blob, password)]
    except InvalidKey:
        raise
    except UnsupportedAlgorithm:
        failure = InvalidKey(_cipher_refusal(cipher)) if locked else unreadable
    except (ValueError, TypeError, NotImplementedError):
        failure = InvalidPassword(WRONG_PASSWORD) if locked else unreadable
    except Exception:  # Such as the InvalidTag of an authenticated cipher.
        failure = InvalidPassword(WRONG_PASSWORD) if locked else unreadable
    # Raised out here, so that no foreign exception is chained to it.
    raise failure


def _load_public(blob: bytes) -> Structure:
    from cryptography.hazmat.primitives import serialization as pyca

    key = pyca.load_ssh_public_key(_strings(blob, 1)[0] + b" " + base64.b64encode(blob))
    return _parse_der(key.public_bytes(pyca.Encoding.DER, pyca.PublicFormat.SubjectPublicKeyInfo))


def _load_private(blob: bytes, password: BytesLike | str | None) -> Structure:
    from cryptography.hazmat.primitives import serialization as pyca

    cipher, _, options, public = _header(blob)
    encoded = None
    if cipher != b"none":
        if int.from_bytes(options[-4:], "big") > MOST_ROUNDS:
            raise InvalidKey(
                f"the key's encryption asks for more than {MOST_ROUNDS:,} rounds of bcrypt: "
                "lower them in a copy, with `ssh-keygen -p -a 100 -f COPY`"
            )
        _require_bcrypt()
        if (encoded := password_bytes(password)) is None:
            raise InvalidPassword(NO_PASSWORD)
    key = pyca.load_ssh_private_key(writing.KeyFile("OPENSSH PRIVATE KEY", blob).pem, encoded)
    der = key.private_bytes(pyca.Encoding.DER, pyca.PrivateFormat.PKCS8, pyca.NoEncryption())
    structure = _parse_der(der)
    # Any 32 bytes are an Ed25519 seed, so only its stored point can show damage to one.
    return replace(structure, point=structure.point or _strings(public, 2)[1])


def _parse_der(der: bytes) -> Structure:
    structure = recognize(Armored("", der))
    assert structure is not None
    return structure


def _cipher_refusal(cipher: bytes | None) -> str:
    name = cipher.decode() if cipher and re.fullmatch(rb"[\w@.-]{1,40}", cipher) else "a cipher"
    return (
        f"the key is encrypted with {name}, which is not supported: "
        "encrypt a copy again, with `ssh-keygen -p -Z aes256-ctr -f COPY`"
    )


def _require_bcrypt() -> None:
    from importlib.util import find_spec

    if find_spec("bcrypt") is None:
        raise InvalidKey("for an OpenSSH key with a password, install the bcrypt package")


def _header(blob: bytes) -> list[bytes]:
    """A private key's cipher, its KDF, that KDF's options, and its public key."""
    start = len(OPENSSH_MAGIC)
    fields = _strings(blob[start:], 3)
    key_count_end = start + sum(4 + len(field) for field in fields) + 4
    return [*fields, *_strings(blob[key_count_end:], 1)]


def _strings(data: bytes, count: int) -> list[bytes]:
    """The first strings of SSH's wire format. Those past the end are empty."""
    strings = []
    for _ in range(count):
        end = 4 + int.from_bytes(data[:4], "big")
        strings.append(data[4:end])
        data = data[end:]
    return strings

"""The key store's two kinds of file, which docs/development/key-store.md lays out."""

from __future__ import annotations

import hashlib
import hmac
import json
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from pynq_driver.common.text import decode_text
from pynq_driver.crypto.schemes.optional import require_cryptography
from pynq_driver.errors import InvalidKey
from pynq_driver.server.rights import Account, Rights, checked_uses, in_order

VERSION = 1
_KEY, _GRANTS = "pynq-ecc key", "pynq-ecc rights"
_SCRYPT = {"n": 1 << 15, "r": 8, "p": 3, "maxmem": 64 << 20}
_SALT_BYTES, _NONCE_BYTES, _KEY_BYTES, _CHECK_BYTES = 16, 12, 32, 16


@dataclass(frozen=True)
class KeyRecord:
    """The contents of NAME.ecckey. With a `salt`, the `body` is encrypted, and else it is PEM."""

    owner: int
    uses: frozenset[str]
    body: bytes = field(repr=False)
    salt: bytes = b""
    check: bytes = b""
    """Derived with the cipher's key, so that a wrong password is not taken for a damaged file."""

    @classmethod
    def read(cls, data: bytes) -> KeyRecord:
        """Parse a file, or raise `InvalidKey`."""
        with _parsing(data, _KEY) as fields:
            if type(owner := fields["owner"]) is not int:
                raise TypeError
            uses = checked_uses(fields["uses"])
            if "pem" in fields:
                return cls(owner, uses, str.encode(fields["pem"]))
            return cls(
                owner, uses, *(bytes.fromhex(fields[n]) for n in ("sealed", "salt", "check"))
            )

    def written(self) -> bytes:
        """Give the file."""
        if self.salt:
            key = {"salt": self.salt.hex(), "check": self.check.hex(), "sealed": self.body.hex()}
        else:
            key = {"pem": self.body.decode()}
        return _file(_KEY, owner=self.owner, uses=in_order(self.uses), **key)

    def authenticated(self) -> bytes:
        """Give the fields that cannot be changed without the password."""
        return f"{_KEY} {VERSION} {self.owner} {' '.join(in_order(self.uses))}".encode()


class Cipher:
    """AES-256-GCM under the key that scrypt derives from a password and a salt."""

    def __init__(self, password: bytes, salt: bytes | None = None) -> None:
        require_cryptography("encrypt the service's keys")
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        self._salt = salt or secrets.token_bytes(_SALT_BYTES)
        size = _KEY_BYTES + _CHECK_BYTES
        derived = hashlib.scrypt(password, salt=self._salt, dklen=size, **_SCRYPT)
        self._aes, self._check = AESGCM(derived[:_KEY_BYTES]), derived[_KEY_BYTES:]

    def fits(self, record: KeyRecord) -> bool:
        """Whether a record was encrypted with this password and salt."""
        return record.salt == self._salt and hmac.compare_digest(record.check, self._check)

    def encrypt(self, plain: KeyRecord) -> KeyRecord:
        """Encrypt a record under a fresh nonce."""
        nonce = secrets.token_bytes(_NONCE_BYTES)
        body = nonce + self._aes.encrypt(nonce, plain.body, plain.authenticated())
        return replace(plain, body=body, salt=self._salt, check=self._check)

    def decrypt(self, record: KeyRecord) -> KeyRecord:
        """Decrypt a record that `fits`, or raise `InvalidKey`."""
        from cryptography.exceptions import InvalidTag

        nonce, sealed = record.body[:_NONCE_BYTES], record.body[_NONCE_BYTES:]
        try:
            pem = self._aes.decrypt(nonce, sealed, record.authenticated())
        except (InvalidTag, ValueError):
            raise InvalidKey("the password is right, but the file has been changed") from None
        return KeyRecord(record.owner, record.uses, pem)


def write_grants(fingerprint: str, rights: Rights) -> bytes:
    """Give the contents of NAME.rights."""
    allowed = [[*account, in_order(uses)] for account, uses in rights.grants.items()]
    return _file(_GRANTS, fingerprint=fingerprint, owner=rights.owner, allowed=allowed)


def read_grants(data: bytes, fingerprint: str, owner: int) -> Mapping[Account, frozenset[str]]:
    """Parse NAME.rights. A key does not inherit those of another that had its name."""
    with _parsing(data, _GRANTS) as fields:
        if (fields["fingerprint"], fields["owner"]) != (fingerprint, owner):
            raise InvalidKey("it was written for another key or owner")
        if any(kind not in ("user", "group") for kind, _, _ in fields["allowed"]):
            raise ValueError
        return {(kind, int(id)): checked_uses(uses) for kind, id, uses in fields["allowed"]}


def _file(format: str, **fields: Any) -> bytes:
    return json.dumps({"format": format, "version": VERSION, **fields}, indent=1).encode() + b"\n"


@contextmanager
def _parsing(data: bytes, format: str) -> Iterator[dict[str, Any]]:
    try:
        fields = json.loads(decode_text(data))
        if fields["format"] != format:
            raise ValueError
        if (version := int(fields["version"])) != VERSION:
            raise InvalidKey(
                f"it has version {version} of the format, and this release of pynq-ecc reads "
                f"version {VERSION}"
            )
        yield fields
    except InvalidKey:
        raise
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise InvalidKey(f"its {len(data):,} bytes are not a whole {format} file in JSON") from None

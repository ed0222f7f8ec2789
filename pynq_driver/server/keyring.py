"""The named keys that the service holds, kept in step with their folder."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from asn1crypto.keys import PublicKeyInfo

from pynq_driver.crypto.schemes.family import PrivateHalf
from pynq_driver.device import Device
from pynq_driver.device.service.programs import digest_of
from pynq_driver.errors import Error, HardwareError, InvalidArgument, InvalidKey, InvalidPassword
from pynq_driver.server.certificates import read_chain, read_ssh_certificate
from pynq_driver.server.log import log
from pynq_driver.server.rights import EXCHANGE, SIGN, USES, Rights, spelled
from pynq_driver.server.store import CERTIFICATES, SSH_CERTIFICATE, KeyFile, KeyStore
from pynq_driver.server.tenancy import NAMED_KEYS, Tenancy


@dataclass(frozen=True, eq=False)
class NamedKey:
    """A private key, with its file, its rights and its certificates."""

    name: str
    key: Any
    public_der: bytes
    """Its SubjectPublicKeyInfo."""
    fingerprint: str
    """The SHA-256 of that, in hex."""
    file: KeyFile
    rights: Rights
    certificates: tuple[bytes, ...] = ()
    ssh_certificate: bytes | None = None

    @cached_property
    def public_point(self) -> bytes:
        """The public key as it is sent: an uncompressed point, or 32 bytes."""
        return bytes(PublicKeyInfo.load(self.public_der)["public_key"])


class Keyring:
    """Loads, adds, shares and removes keys. Without a `store`, it has none and takes none."""

    def __init__(
        self, device: Device, tenancy: Tenancy, store: KeyStore | None, key_limit: int
    ) -> None:
        self._device, self._tenancy, self._key_limit = device, tenancy, key_limit
        self.store = store
        self.keys: dict[str, NamedKey] = {}
        """In the order of their names."""
        self.watchers: set[Callable[[], object]] = set()
        """Called after each change, to forget what was prepared for the keys as they were."""

    def reload(self) -> None:
        """Read the folder again. If it cannot be listed, raise `OSError` and keep the keys."""
        keys = {}
        self._tenancy.hand_to(NAMED_KEYS)
        for name, file in self.store.scan().items() if self.store else ():
            with self._store().leaving_out(file.path):
                if (known := self.keys.get(name)) and known.file.digest == file.digest:
                    keys[name] = self._named(name, known.key, known.public_der, file)
                else:
                    key = self._opened(file.pem)
                    keys[name] = self._named(name, key, _confirmed_public(key), file)
        for path in self.store.folder.glob(f"*{SSH_CERTIFICATE}") if self.store else ():
            if (name := path.name.removesuffix(SSH_CERTIFICATE)) not in keys:
                log.warning("left out %r: no key is named %r", str(path), name)
        self._replace_keys(keys)

    def add(self, name: str, owner: int, curve: str, pem: bytes | None, uses: Any) -> NamedKey:
        """Store the key in `pem`, or without one a fresh key on `curve`."""
        store = self._store()
        store.check_free(name, self.keys)
        if sum(each.rights.owner == owner for each in self.keys.values()) >= self._key_limit:
            raise InvalidArgument(
                f"a user may own {self._key_limit} keys: remove one, or raise the service's "
                "--key-limit"
            )
        self._tenancy.hand_to(NAMED_KEYS)
        key: Any = self._device.generate_key(curve) if pem is None else self._opened(pem)
        possible = _possible_uses(key)
        uses = uses or frozenset([SIGN if SIGN in possible else EXCHANGE])
        if lacking := uses - possible:
            raise InvalidArgument(f"a key on {key._secret.family.name} cannot {spelled(lacking)}")
        public = _confirmed_public(key)
        named = self._named(name, key, public, store.add(name, key.to_pem(), Rights(owner, uses)))
        self._replace_keys(self.keys | {name: named})
        return named

    def set_rights(self, named: NamedKey, rights: Rights) -> NamedKey:
        """Change who else may use a key."""
        self._store().write_grants(named.name, named.fingerprint, rights)
        self._replace_keys(self.keys | {named.name: replace(named, rights=rights)})
        return self.keys[named.name]

    def remove(self, named: NamedKey) -> None:
        """Delete a key."""
        self._store().remove(named.file)
        self._replace_keys({name: each for name, each in self.keys.items() if each is not named})

    def _store(self) -> KeyStore:
        if self.store is None:
            raise InvalidArgument("the service has no folder of keys: start it with --keys DIR")
        return self.store

    def _replace_keys(self, keys: dict[str, NamedKey]) -> None:
        self.keys = dict(sorted(keys.items()))
        for watcher in self.watchers:
            watcher()
        # This erases the key slots too. If it fails, the next client's turn tries again.
        with suppress(HardwareError):
            self._tenancy.hand_to(None)

    def _opened(self, pem: bytes) -> Any:
        try:
            key = self._device.load_key(pem)
        except InvalidPassword:
            raise InvalidKey("it has a password of its own: use `pynq-ecc keys import`") from None
        if not isinstance(key, PrivateHalf):
            raise InvalidKey("this is a public key, and the private key is needed")
        return key

    def _named(self, name: str, key: Any, public: bytes, file: KeyFile) -> NamedKey:
        store, fingerprint = self._store(), digest_of(public).hex()
        grants = store.grants(name, fingerprint, file.owner)
        rights = Rights(file.owner, file.uses & _possible_uses(key), grants)
        named = NamedKey(name, key, public, fingerprint, file, rights)

        def is_the_keys(subject: bytes) -> bool:
            with suppress(Error):
                return self._device.load_key(subject).to_der() == public
            return False

        if os.path.lexists(path := store.beside(name, CERTIFICATES)):
            with store.leaving_out(path):
                named = replace(named, certificates=read_chain(path, is_the_keys))
        if os.path.lexists(path := store.beside(name, SSH_CERTIFICATE)):
            with store.leaving_out(path):
                certificate = read_ssh_certificate(path, named.public_point)
                named = replace(named, ssh_certificate=certificate)
        return named


def _confirmed_public(key: Any) -> bytes:
    """Compute the public key twice: a fault in it would last as long as the key's file."""
    key._secret.confirmed_public(key._runner)
    return key.public_key().to_der()


def _possible_uses(key: Any) -> frozenset[str]:
    """Each use has the name of a key's method."""
    return frozenset(use for use in USES if hasattr(key, use))

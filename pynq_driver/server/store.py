"""The folder of named keys. Each change is one atomic step, so a crash or full disk loses none."""

from __future__ import annotations

import fcntl
import os
import re
import stat
import tempfile
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from pynq_driver.crypto.keys.formats.reading import MAX_KEY_FILE_BYTES
from pynq_driver.device.service.peers import ROOT
from pynq_driver.errors import (
    BackendUnavailable,
    Error,
    InvalidArgument,
    InvalidKey,
    InvalidPassword,
)
from pynq_driver.server.log import log
from pynq_driver.server.rights import USES, Account, Rights
from pynq_driver.server.store_format import Cipher, KeyRecord, read_grants, write_grants

MADE, BY_HAND = ".ecckey", ".pem"
"""The endings of the key files that the service writes, and of those that are put there."""
GRANTS, CERTIFICATES, SSH_CERTIFICATE = ".rights", ".crt", "-cert.pub"
_BESIDE_A_KEY = GRANTS, CERTIFICATES, ".pub"
_DRAFT = ".draft-of-pynq-ecc-"
_NEW_NAME = re.compile(r"\w[\w.@+-]{0,63}", re.ASCII)


@dataclass(frozen=True)
class KeyFile:
    """A key's file, opened and decrypted."""

    path: Path
    digest: bytes = field(repr=False)
    """Of the file's contents, to tell whether it has changed."""
    pem: bytes = field(repr=False)
    owner: int
    uses: frozenset[str]
    encrypted: bool


class KeyStore:
    """Reads and writes the files of one folder.

    With a password, it begins by encrypting each of its own files that is in plain or under
    `old_password`. It never rewrites a PEM file.
    """

    def __init__(
        self, folder: Path, password: bytes | None = None, old_password: bytes | None = None
    ) -> None:
        self.folder = folder.absolute()
        self.left_out: set[Path] = set()
        """The files that could not be used at the last `scan`."""
        self._password = password
        self._ciphers: dict[tuple[bytes, bytes], Cipher] = {}
        self._cipher: Cipher | None = None
        """The one for new files."""
        records = {}
        for path in sorted(self.folder.iterdir()):
            if path.name.startswith(_DRAFT):
                with suppress(OSError):
                    path.unlink()
            elif path.suffix == MADE and not path.name.startswith("."):
                try:
                    records[path] = _own_record(*_read_private(path))
                except (Error, OSError) as error:  # Otherwise `scan` reports it.
                    if old_password:
                        raise InvalidKey(
                            f"the password was not changed, as {str(path)!r} would have kept the "
                            f"old one: {_cause(error)}"
                        ) from None
        self._unlock(records, old_password)

    def _unlock(self, records: Mapping[Path, KeyRecord], old_password: bytes | None) -> None:
        locked = [record for record in records.values() if record.salt]
        if self._password is None:
            if locked:
                raise InvalidPassword(
                    f"the keys in {self.folder} are encrypted: give --password-file"
                )
            return
        current = [self._cipher_for(record, self._password) for record in locked]
        if (
            locked
            and not any(current)
            and not any(self._cipher_for(r, old_password) for r in locked)
        ):
            raise InvalidPassword(f"the password opens none of the keys in {self.folder}")
        # All files share a salt, so that one derivation opens them.
        self._cipher = cipher = next(filter(None, current), None) or Cipher(self._password)
        for path, record in records.items():
            if not cipher.fits(record):
                with suppress(InvalidKey):  # `scan` reports it.
                    plain = self._decrypted(record, old_password)
                    self._write(path, cipher.encrypt(plain).written(), replace=True)
                    log.info("encrypted %r with the password", str(path))

    def _cipher_for(self, record: KeyRecord, password: bytes | None) -> Cipher | None:
        if password is None:
            return None
        if password == self._password and self._cipher and self._cipher.fits(record):
            return self._cipher
        if (key := (password, record.salt)) not in self._ciphers:
            self._ciphers[key] = Cipher(*key)
        return self._ciphers[key] if self._ciphers[key].fits(record) else None

    def _decrypted(self, record: KeyRecord, old_password: bytes | None = None) -> KeyRecord:
        if not record.salt:
            return record
        for password in (self._password, old_password):
            if cipher := self._cipher_for(record, password):
                return cipher.decrypt(record)
        raise InvalidPassword("it is encrypted, and no password that the service has opens it")

    def scan(self) -> dict[str, KeyFile]:
        """Read each key's file. One that cannot be used is reported, and left out."""
        paths = self._paths_by_name()
        self.left_out = set()
        files = {}
        for name, namesakes in paths.items():
            for path in namesakes:
                with self.leaving_out(path):
                    keys = [each.name for each in namesakes if _is_key(each)]
                    if not (_is_key(path) and name.isprintable()):
                        raise InvalidKey(f"a key's file is called NAME{BY_HAND}")
                    if len(keys) > 1:
                        raise InvalidKey(f"{' and '.join(keys)} give one name: keep one of them")
                    files[name] = self._read(path)
        return files

    @contextmanager
    def leaving_out(self, path: Path) -> Iterator[None]:
        """Report a failure to use a file, and go on without it."""
        try:
            yield
        except (Error, OSError) as error:
            self.left_out.add(path)
            log.warning("left out %r: %s", str(path), _cause(error))

    def _paths_by_name(self) -> dict[str, list[Path]]:
        paths: dict[str, list[Path]] = {}
        for path in sorted(self.folder.iterdir()):
            if not path.name.startswith(".") and path.suffix not in _BESIDE_A_KEY:
                paths.setdefault(path.stem, []).append(path)
        return paths

    def _key_files(self, name: str) -> list[Path]:
        return list(filter(_is_key, self._paths_by_name().get(name, ())))

    def _read(self, path: Path) -> KeyFile:
        data, owner = _read_private(path)
        digest = sha256(data).digest()
        if path.suffix != MADE:
            return KeyFile(path, digest, data, owner, frozenset(USES), encrypted=False)
        plain = self._decrypted(record := _own_record(data, owner))
        return KeyFile(path, digest, plain.body, plain.owner, plain.uses, bool(record.salt))

    def beside(self, name: str, ending: str) -> Path:
        """Give the path of a file that goes with a key."""
        return self.folder / (name + ending)

    def grants(self, name: str, fingerprint: str, owner: int) -> Mapping[Account, frozenset[str]]:
        """Read who else may use a key. If that cannot be read, nobody may."""
        if os.path.lexists(path := self.beside(name, GRANTS)):
            with self.leaving_out(path):
                data, writer = _read_private(path)
                _check_own(writer)
                return read_grants(data, fingerprint, owner)
        return {}

    def write_grants(self, name: str, fingerprint: str, rights: Rights) -> None:
        """Replace who else may use a key. Allowing nobody needs no room on the disk."""
        path = self.beside(name, GRANTS)
        if rights.grants:
            self._write(path, write_grants(fingerprint, rights), replace=True)
        else:
            path.unlink(missing_ok=True)
            self._sync()

    def check_free(self, name: str, loaded: Container[str]) -> None:
        """Raise unless a new key can have this name. A `loaded` key may have lost its file."""
        if not _NEW_NAME.fullmatch(name):
            raise InvalidArgument(
                "a new key's name has 1 to 64 ASCII letters, digits and characters of _.@+-, and "
                "begins with a letter, a digit or _"
            )
        if name in loaded or self._key_files(name):
            raise InvalidArgument(f"the name {name!r} is taken, and no key is ever replaced")

    def add(self, name: str, pem: bytes, rights: Rights) -> KeyFile:
        """Write a new key's file, whose name has passed `check_free`."""
        record = KeyRecord(rights.owner, rights.uses, pem)
        data = (self._cipher.encrypt(record) if self._cipher else record).written()
        self.beside(name, GRANTS).unlink(missing_ok=True)  # A crash in `remove` can leave it.
        self._write(path := self.beside(name, MADE), data, replace=False)
        return self._read(path)

    def remove(self, file: KeyFile) -> None:
        """Delete a key's file and its grants, unless the folder has changed under its name."""
        for namesake in self._key_files(file.path.stem):
            if namesake != file.path:
                raise InvalidArgument(
                    f"{namesake.name} has been put in the folder, and would bring a key of this "
                    "name back: move it out first"
                )
        with suppress(FileNotFoundError):
            if sha256(read_file(file.path)[0]).digest() != file.digest:
                raise InvalidArgument(
                    "the key's file has changed since the service read it, and may hold another "
                    "key: send the service SIGHUP first"
                )
            file.path.unlink()
        self.beside(file.path.stem, GRANTS).unlink(missing_ok=True)
        self._sync()

    def _write(self, path: Path, data: bytes, *, replace: bool) -> None:
        """Unlike `write_whole`, this follows no link: others may be able to write the folder."""
        descriptor, draft = tempfile.mkstemp(prefix=_DRAFT, dir=self.folder)
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            (os.replace if replace else os.link)(draft, path)
        finally:
            Path(draft).unlink(missing_ok=True)
        self._sync()

    def _sync(self) -> None:
        """Make the folder's entries survive a loss of power."""
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def claimed(folder: Path, *, alone: bool) -> Iterator[None]:
    """Mark a folder as in use. One that changes the password must have it `alone`.

    Another service would go on making keys under the old password.
    """
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BackendUnavailable(
                f"another service uses {folder}, and one that changes the password needs it "
                "alone: stop the other first"
            ) from None
        yield
    finally:
        os.close(descriptor)


def read_file(path: Path) -> tuple[bytes, os.stat_result]:
    """Read the start of a regular file. A pipe or a device could block the service."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise InvalidKey("this is not a file")
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        return file.read(MAX_KEY_FILE_BYTES + 1) or b"", os.fstat(file.fileno())


def _read_private(path: Path) -> tuple[bytes, int]:
    """Give a file's contents and its owner."""
    data, status = read_file(path)
    if (mode := stat.S_IMODE(status.st_mode)) & 0o077:
        raise InvalidKey(f"its mode is {mode:o}, which opens it to others: run chmod 600 on it")
    return data, status.st_uid


def _own_record(data: bytes, writer: int) -> KeyRecord:
    _check_own(writer)
    return KeyRecord.read(data)


def _check_own(writer: int) -> None:
    """Whoever writes one of the service's own files can name any owner in it."""
    if writer not in (ROOT, os.geteuid()):
        raise InvalidKey(f"it belongs to user {writer}, and not to root or the service's user")


def _cause(error: Exception) -> object:
    return getattr(error, "strerror", None) or error


def _is_key(path: Path) -> bool:
    return path.suffix == MADE or path.suffix.lower() == BY_HAND

"""Passwords from a file or a terminal. Each is used as it stands, or refused."""

import getpass
import re
import sys
from dataclasses import dataclass, field

from pynq_driver.cli.inputs import read_small
from pynq_driver.common.text import split_mark
from pynq_driver.crypto.keys.formats.reading import MAX_KEY_FILE_BYTES
from pynq_driver.errors import InvalidArgument

_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0e-\x1f]")


@dataclass(frozen=True)
class PasswordFile:
    """A file whose first line is a password."""

    path: str
    contents: bytes = field(repr=False)

    @classmethod
    def read(cls, path: str) -> "PasswordFile":
        """Read the file once, since it may be a pipe."""
        return cls(path, read_small(path))

    def for_locking(self) -> bytes:
        """The password for a new key, unless the file holds other bytes than it seems to."""
        if flaw := self._flaw():
            raise InvalidArgument(f"{self.path} {flaw}")
        if space := self._stray_space():
            print(f"Note: {space}, which is part of it.", file=sys.stderr)
        return self._line()

    def for_unlocking(self) -> list[bytes]:
        """The first line, and if that differs, the line as `openssl -passout file:` takes it.

        OpenSSL keeps a byte-order mark and a carriage return. A file that `for_locking` refuses
        still opens the key that an earlier release locked with it.
        """
        return list(dict.fromkeys([self._line(), self.contents.partition(b"\n")[0]]))

    def suspicion(self) -> str | None:
        """What in the file may be why its password is wrong."""
        if flaw := self._flaw():
            return f"{self.path} {flaw}"
        if space := self._stray_space():
            return f"{space}: remove it, unless it belongs there"
        return None if self._line() else f"the first line of {self.path} is empty"

    def _line(self) -> bytes:
        encoding, rest = split_mark(self.contents)
        return next(iter((rest if encoding == "UTF-8" else self.contents).splitlines()), b"")

    def _flaw(self) -> str | None:
        encoding, _ = split_mark(self.contents)
        if encoding != "UTF-8":
            return f"is {encoding} text: save it as UTF-8"
        if _CONTROL_CHARACTER.search(self.contents):
            return "has control characters, as UTF-16 and binary files do: save it as UTF-8 text"
        if len(self.contents) > MAX_KEY_FILE_BYTES:
            return "is larger than 1 MB, which is too large for a password file"
        return None

    def _stray_space(self) -> str | None:
        text = self._line().decode(errors="replace")
        if text == text.strip():
            return None
        side = "ends" if text != text.rstrip() else "begins"
        return f"the password in {self.path} {side} with a space or other white space"


def ask_new_password(path: str) -> str:
    """Ask a terminal twice for the password of a new key."""
    password = ask_password(path)
    if ask_password(f"{path}, again") != password:
        raise InvalidArgument("the two passwords differ")
    return password


def ask_password(path: str) -> str:
    """Ask a terminal for a key's password."""
    try:
        return getpass.getpass(f"Password for {path}: ")
    except EOFError:
        return ""
    except UnicodeError:
        pass  # It holds the password, so it must not be chained.
    raise InvalidArgument("the password is not text in the locale's encoding: use --password-file")

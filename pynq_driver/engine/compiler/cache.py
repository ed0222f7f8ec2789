"""Compiled programs, kept in memory and on disk so that a later process need not compile them.

A program found on disk costs no tracing and no table arithmetic, and imports none of the
compiler's passes. Without a usable cache, each process compiles for itself.
"""

import hashlib
import os
import stat
import zlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import hw.spec
from hw.spec.core import Core
from overlay.cache import cache_directory
from overlay.errors import CacheError
from pynq_driver.engine.compiler import stored
from pynq_driver.engine.compiler.program import CompiledProgram
from pynq_driver.engine.compiler.routine import Routine

MOST_PROGRAMS = 256
"""Beyond this many files, those that were used longest ago are removed."""
_SUFFIX = ".program"
_SEAL_BYTES = 32
_COMPILER = os.path.dirname(__file__)
_CRYPTO = os.path.join(os.path.dirname(os.path.dirname(_COMPILER)), "crypto")
_SOURCES = (
    _COMPILER,
    *(os.path.join(_CRYPTO, part) for part in ("formulas", "schemes", "curves")),
    *hw.spec.__path__,
)
"""The folders that built-in programs are made from. If one is missing, the import fails."""


@lru_cache(maxsize=256)
def compile_routine(routine: Routine, core: Core, contexts: int) -> CompiledProgram:
    """The program that runs `contexts` jobs of a routine side by side."""
    key = _key(routine, core, contexts)
    path = _path(key) if key else None
    if key and path and (data := _read(path, key)):
        return stored.from_bytes(data)

    from pynq_driver.engine.compiler.compile import compile_afresh
    from pynq_driver.engine.compiler.profile import timeline

    program = compile_afresh(routine, core, contexts)
    if not key:
        return program
    cycles = [timeline(program, core, jobs).cycles for jobs in range(1, contexts + 1)]
    data = stored.to_bytes(program, cycles)
    # After an upgrade, a process that is still running holds some of the old source.
    with suppress(OSError):
        if path and _fingerprint() == _AT_IMPORT:
            _write(path, _seal(key, data) + data)
    # Packed either way, so that equal tables are equal wherever their programs came from.
    return stored.from_bytes(data)


def _fingerprint() -> str:
    """Checksums of all the source that a program is made from."""
    checksums, folders = [], list(_SOURCES)
    for folder in folders:
        for name in sorted(os.listdir(folder)):
            if name.endswith(".py"):
                with open(f"{folder}/{name}", "rb", buffering=0) as file:
                    checksums.append(zlib.crc32(file.read()))
            elif name.isidentifier() and name != "__pycache__":
                folders.append(f"{folder}/{name}")
    return str(checksums)


_AT_IMPORT = _fingerprint()


def _key(routine: Routine, core: Core, contexts: int) -> bytes | None:
    """None if the program depends on source that is not ours, as that of a user's unit is."""
    ours = all(type(unit).__module__.startswith(f"{hw.spec.__name__}.") for unit in core.units)
    if not (routine.identity and ours):
        return None
    job = routine.name, routine.inputs, routine.outputs, routine.bits, routine.secret
    parts = stored.FORMAT, _AT_IMPORT, routine.identity, job, core.build_hash, core, contexts
    return hashlib.sha256(repr(parts).encode()).digest()


def _seal(key: bytes, data: bytes) -> bytes:
    """It covers the key, so that a sound file under another's name is refused too."""
    return hashlib.sha256(key + data).digest()


def _path(key: bytes) -> str | None:
    """Where a program belongs, or None if another user could change what is there."""
    try:
        folder = os.path.realpath(f"{cache_directory()}/programs")
        above = folder
        while True:
            with suppress(FileNotFoundError):
                if not _is_trusted(os.stat(above), may_be_sticky=above != folder):
                    return None
            if above == (above := os.path.dirname(above)):
                return f"{folder}/{key.hex()}{_SUFFIX}"
    except (CacheError, OSError):
        return None


def _is_trusted(status: os.stat_result, may_be_sticky: bool = False) -> bool:
    """Whether only this user and root can write it. A program could be made to give away a key."""
    if not hasattr(os, "geteuid"):  # On Windows, the cache lies in the user's own profile.
        return True
    user = os.geteuid()
    # Many systems give each user a group of their own, and let it write.
    own_group = user != 0 and status.st_gid == os.getegid()
    others_write = status.st_mode & (stat.S_IWOTH if own_group else stat.S_IWOTH | stat.S_IWGRP)
    sticky = may_be_sticky and status.st_mode & stat.S_ISVTX
    return status.st_uid in (user, 0) and bool(sticky or not others_write)


def _read(path: str, key: bytes) -> bytes | None:
    try:
        status = os.lstat(path)
        if not (stat.S_ISREG(status.st_mode) and _is_trusted(status)):
            return None
        with open(path, "rb") as file:
            seal, data = file.read(_SEAL_BYTES), file.read()
    except OSError:
        return None
    with suppress(OSError):  # A cache that is only readable still serves.
        os.utime(path)
    return data if seal == _seal(key, data) else None


def _write(path: str, contents: bytes) -> None:
    """Two writers need no lock: each renames a whole file, and both have the same bytes."""
    folder = Path(path).parent
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(0o700, exist_ok=True)
    draft = folder / f"{os.urandom(8).hex()}{_SUFFIX}"
    try:
        draft.touch(0o600, exist_ok=False)
        draft.write_bytes(contents)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if len(files := list(folder.glob(f"*{_SUFFIX}"))) > MOST_PROGRAMS:
        for old in sorted(files, key=os.path.getmtime)[:-MOST_PROGRAMS]:
            old.unlink()

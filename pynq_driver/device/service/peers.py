"""Who is at the other end of a Unix socket, and the names of this machine's users and groups."""

from __future__ import annotations

import socket
import sys
from array import array
from contextlib import suppress
from struct import Struct
from typing import NamedTuple

from pynq_driver.errors import InvalidArgument

ROOT = 0
_LARGEST_ID = (1 << 32) - 2
# Python has no names for these options of sockets.
_SO_PEERGROUPS, _LONGEST_OPTION_BYTES = 59, 1024
_SOL_LOCAL, _LOCAL_PEERCRED, _LOCAL_PEERPID = 0, 1, 2
_UCRED, _XUCRED = Struct("iII"), Struct("IIh16I")


class Peer(NamedTuple):
    """The ids that the kernel recorded for a process when it connected or began to listen."""

    user: int
    groups: frozenset[int]
    process: int


def peer_of(connection: socket.socket) -> Peer:
    """Ask the kernel who is at the other end."""
    if sys.platform == "darwin":
        packed = connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERCRED, _XUCRED.size)
        _, user, count, *groups = _XUCRED.unpack(packed)
        process = connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
        return Peer(user, frozenset(groups[:count]), process)
    packed = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _UCRED.size)
    process, user, group = _UCRED.unpack(packed)
    others = array("I")
    with suppress(OSError):  # More than 256 groups do not fit, and then only the first counts.
        others.frombytes(
            connection.getsockopt(socket.SOL_SOCKET, _SO_PEERGROUPS, _LONGEST_OPTION_BYTES)
        )
    return Peer(user, frozenset([group, *others]), process)


def id_of(kind: str, name: str) -> int:
    """Find a "user" or a "group" by its name or number."""
    import grp
    import pwd

    with suppress(KeyError, ValueError):
        return pwd.getpwnam(name).pw_uid if kind == "user" else grp.getgrnam(name).gr_gid
    if name.isascii() and name.isdecimal() and len(name) <= 10 and int(name) <= _LARGEST_ID:
        return int(name)
    raise InvalidArgument(f"this machine has no {kind} named {name!r}")


def name_of(kind: str, number: int) -> str:
    """Give the name of a "user" or a "group", or its number if it has none."""
    import grp
    import pwd

    try:
        return pwd.getpwuid(number).pw_name if kind == "user" else grp.getgrgid(number).gr_name
    except KeyError:
        return str(number)

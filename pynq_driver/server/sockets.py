"""The service's listening sockets. They are files, whose permissions decide who may connect."""

from __future__ import annotations

import os
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pynq_driver.device.service.peers import id_of
from pynq_driver.errors import BackendUnavailable, InvalidArgument
from pynq_driver.server.clients import MOST_CONNECTIONS

_LONGEST_PATH_BYTES = 103
"""On macOS. Linux allows four more."""


def group_id(group: str) -> int:
    """Find a group by its name or number."""
    return id_of("group", group)


@contextmanager
def listening(path: str, group: str | None = None) -> Iterator[socket.socket]:
    """Listen at a path that only this user, and the members of `group`, can connect to."""
    if len(os.fsencode(path)) > _LONGEST_PATH_BYTES:
        raise InvalidArgument(f"{path}: a socket's path has at most {_LONGEST_PATH_BYTES} bytes")
    members = None if group is None else group_id(group)
    os.makedirs(os.path.dirname(path), 0o755, exist_ok=True)
    _remove_if_stale(path)
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, path) from None
        ours = os.stat(path)
        try:
            # Nobody can connect before it listens.
            os.chmod(path, 0o600)
            if members is not None:
                os.chown(path, -1, members)
                os.chmod(path, 0o660)
            listener.listen(MOST_CONNECTIONS)
            listener.setblocking(False)
            yield listener
        finally:
            with suppress(OSError):
                if os.path.samestat(ours, os.stat(path)):
                    os.unlink(path)


def _remove_if_stale(path: str) -> None:
    """A service that was killed leaves its socket behind."""
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise InvalidArgument(f"{path} exists and is not a socket: choose another path")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            os.unlink(path)
            return
        except BlockingIOError:
            pass
        except OSError as error:
            raise OSError(error.errno, error.strerror, path) from None
    raise BackendUnavailable(f"something already listens at {path}: stop it, or use another path")

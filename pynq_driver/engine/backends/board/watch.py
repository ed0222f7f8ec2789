"""Notices changes to PYNQ's record by inotify, for less than `os.stat` costs a board."""

import ctypes
import os
import weakref
from array import array
from fcntl import ioctl
from termios import FIONREAD

from pynq_driver.engine.backends.board.record import record_directory
from pynq_driver.errors import HardwareError

_IN_MODIFY, _IN_MOVE, _IN_CREATE, _IN_DELETE = 0x2, 0xC0, 0x100, 0x200


class RecordWatch:
    """Events are counted and never read, so a forked child cannot take any from its parent."""

    def __init__(self) -> None:
        self._inotify: _Inotify | None = None
        self._unread_bytes = array("i", [0])

    def stamp(self) -> object:
        """Give the same object for as long as nothing in the record's directory changes."""
        if inotify := self._inotify:
            ioctl(inotify.descriptor, FIONREAD, self._unread_bytes)
            if not self._unread_bytes[0]:
                return inotify
        self._inotify = inotify = _Inotify(record_directory())
        return inotify


class _Inotify:
    def __init__(self, directory: str) -> None:
        libc = ctypes.CDLL(None, use_errno=True)
        self.descriptor = libc.inotify_init1(os.O_CLOEXEC)
        if self.descriptor < 0:
            raise _failed(directory)
        # The wipe at exit still needs it.
        weakref.finalize(self, os.close, self.descriptor).atexit = False
        changes = _IN_MODIFY | _IN_MOVE | _IN_CREATE | _IN_DELETE
        if libc.inotify_add_watch(self.descriptor, os.fsencode(directory), changes) < 0:
            raise _failed(directory)


def _failed(directory: str) -> HardwareError:
    cause = os.strerror(ctypes.get_errno())
    return HardwareError(f"cannot watch {directory} for another overlay with inotify: {cause}")

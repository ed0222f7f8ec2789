"""Notices changes in a directory, for a quarter of what `os.stat` costs a board."""

import ctypes
import os
import select
import weakref
from functools import partial

from pynq_driver.errors import HardwareError

_IN_MODIFY, _IN_MOVE, _IN_CREATE, _IN_DELETE = 0x2, 0xC0, 0x100, 0x200


class Watch:
    """`changed()` is true from the first change to a file in the directory on, by inotify.

    The events are never read, so a forked child cannot take them from its parent.
    """

    def __init__(self, directory: str) -> None:
        libc = ctypes.CDLL(None, use_errno=True)
        if (events := libc.inotify_init1(os.O_CLOEXEC)) < 0:
            raise _failed(directory)
        weakref.finalize(self, os.close, events).atexit = False  # The core is wiped at exit.
        changes = _IN_MODIFY | _IN_MOVE | _IN_CREATE | _IN_DELETE
        if libc.inotify_add_watch(events, os.fsencode(directory), changes) < 0:
            raise _failed(directory)
        poller = select.epoll()
        poller.register(events, select.EPOLLIN)
        self.changed = partial(poller.poll, 0, 1)


def _failed(directory: str) -> HardwareError:
    cause = os.strerror(ctypes.get_errno())
    return HardwareError(f"cannot watch {directory} for another overlay with inotify: {cause}")

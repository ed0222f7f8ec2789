"""Stands in for XRT's kernel driver, with a plain file in place of its device.

A lock on that file shows whether the buffers are allocated: like them, it lasts until the last
process has closed the file. Run as a script, this runs the guard with the driver's two requests.
"""

import errno
import fcntl
import mmap
import os
import runpy
import struct
import sys

SLOT_BYTES = 1 << 20
"""Handle n has the nth slot of the file. The slot before the first lists sizes and addresses."""
_ENTRY = struct.Struct("=QQ")


class DeviceFile:
    def __init__(self, path):
        self._file, self._handles = os.open(path, os.O_RDWR | os.O_CREAT), 0
        fcntl.flock(self._file, fcntl.LOCK_EX)

    def allocate(self, size, address):
        self._handles += 1
        os.ftruncate(self._file, (self._handles + 1) * SLOT_BYTES)
        os.pwrite(self._file, _ENTRY.pack(size, address), self._handles * _ENTRY.size)
        return mmap.mmap(self._file, size, offset=self._handles * SLOT_BYTES)


def is_allocated(path):
    with open(path) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def ioctl(file, request, argument):
    handle = int.from_bytes(argument[:4], sys.byteorder)
    size, address = _ENTRY.unpack(os.pread(file, _ENTRY.size, handle * _ENTRY.size))
    if not size:
        raise OSError(errno.EINVAL, "no such handle")
    # _IOWR('d', DRM_COMMAND_BASE + number, structure), for MAP_BO and INFO_BO.
    number = request - (3 << 30 | len(argument) << 16 | ord("d") << 8 | 0x40)
    fields = {3: [handle * SLOT_BYTES], 5: [size, address]}[number]
    return struct.pack(f"=II{len(fields)}Q", handle, 0, *fields)


if __name__ == "__main__":
    with open(sys.argv[1], "w") as note:
        print(os.getpid(), file=note)
    fcntl.ioctl, sys.argv = ioctl, sys.argv[2:]
    runpy.run_path(sys.argv[0], run_name="__main__")

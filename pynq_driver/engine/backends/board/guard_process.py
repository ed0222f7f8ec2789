"""The guard's own process, which `guard.py` starts as a script.

It imports only the standard library, to stay small, and it is given no key.
"""

import fcntl
import json
import mmap
import os
import signal
import socket
import struct
import sys
import time
from contextlib import suppress
from pathlib import Path

_PATIENCE = 2.0
"""Seconds for a reset, which takes microseconds unless the memory port hangs."""
_MOST_FILES, _MOST_HANDLES = 64, 4096
# From XRT's zynq_ioctl.h: each request's number, and its structure.
_INFO_BO, _INFO = 0xC018_6445, struct.Struct("=I4xQQ")  # handle, size, bus address
_MAP_BO, _MAP = 0xC010_6443, struct.Struct("=I4xQ")  # handle, offset for mmap


def watch(owner: socket.socket) -> tuple[set[int], list[int]] | None:
    """Wait for the owner's end. Give its buffers' addresses and files, or None if dismissed."""
    addresses: list[int] = []
    files: list[int] = []
    while True:
        # An owner that dies with an answer unread raises this once, ahead of its last message.
        with suppress(ConnectionError):
            message, received, _, _ = socket.recv_fds(owner, 4096, _MOST_FILES)
            if not message:
                return set(addresses), files
            if (addresses := json.loads(message)) is None:
                return None
            for file in files:
                os.close(file)
            files = received
            owner.send(b"\1")


def stop_core(
    *,
    memory: str,
    address: int,
    command: int,
    reset: int,
    status: int,
    busy: int,
    records: list[str],
    digest: str | None,
) -> bool:
    """Reset and wipe the core at `address` in the file `memory`. False if it does not stop.

    `command` and `status` are registers' offsets. `digest` is what PYNQ's `records` said of the
    fabric when the owner connected.
    """
    if _replaced(records, digest):
        return True  # The core is gone, and an access to another design can freeze the board.
    window = mmap.mmap(os.open(memory, os.O_RDWR | os.O_SYNC), mmap.PAGESIZE, offset=address)
    words, deadline = memoryview(window).cast("I"), time.monotonic() + _PATIENCE
    words[command // 4] = reset
    while words[status // 4] & busy:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.001)
    return True


def _replaced(records: list[str], digest: str | None) -> bool:
    for record in filter(os.path.exists, records):
        try:
            return json.loads(Path(record).read_text())["bitfile_hash"] != digest
        except ValueError:  # PYNQ is writing it, and will load next.
            return True
    return False


def wipe(addresses: set[int], files: list[int]) -> None:
    """Zero the buffers at these bus addresses.

    They are found by their handles, so nothing is written that the owner had freed already.
    """
    for handle in range(1, _MOST_HANDLES):
        for file in files if addresses else ():
            with suppress(OSError):  # no such handle
                _, size, address = _INFO.unpack(
                    fcntl.ioctl(file, _INFO_BO, _INFO.pack(handle, 0, 0))
                )
                if address in addresses:
                    _, offset = _MAP.unpack(fcntl.ioctl(file, _MAP_BO, _MAP.pack(handle, 0)))
                    mmap.mmap(file, size, offset=offset)[:] = bytes(size)
                    addresses.remove(address)


def main(owner: str, lock: str, settings: str) -> None:
    """Serve one owner. The first two arguments are descriptors."""
    # Out of reach of `killall python3`, and of the kernel when memory runs out.
    for name, value in (("comm", "pynq-ecc-guard"), ("oom_score_adj", "-1000")):
        with suppress(OSError):
            Path("/proc/self", name).write_text(value)
    if (buffers := watch(socket.socket(fileno=int(owner)))) is None:
        return
    stopped = stop_core(**json.loads(settings))
    wipe(*buffers)
    if not stopped:
        # The master may yet write, so the memory is kept. The next owner may load the fabric anew.
        fcntl.flock(int(lock), fcntl.LOCK_UN)
        signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])

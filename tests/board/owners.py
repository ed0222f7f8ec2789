"""Owners for the guard's tests, each run as a process of its own in a directory of stand-ins.

Each leaves the core busy and its buffers full, prints a line, and waits to be killed.
"""

import mmap
import os
import sys
from pathlib import Path

import numpy as np

from hw.spec.registers import Command, Register, Status
from pynq_driver.engine.backends.board import guard, linux
from pynq_driver.engine.backends.board.locks import Locks
from tests.board import zocl

ADDRESS = 0x43C0_0000
DIRECTORY = Path.cwd()


def registers(directory):
    """The core's first words, as the guard's /dev/mem has them. Nothing simulates them."""
    with open(directory / "mem", "a+b") as file:
        file.truncate(ADDRESS + mmap.PAGESIZE)
        return np.frombuffer(mmap.mmap(file.fileno(), mmap.PAGESIZE, offset=ADDRESS), np.uint32)


def wait_for_the_kill():
    registers(DIRECTORY)[Register.STATUS // 4] = Status.BUSY
    print("busy", flush=True)
    sys.stdin.read()
    os._exit(0)


def in_a_batch(device_file):
    """The whole driver on PYNQ's own device, up to the command that starts a block."""
    import pytest

    import pynq_driver as ecc
    from hw.spec.cores import FAST
    from overlay.virtual.memory import Allocation
    from tests.board.embedded import EmbeddedBoard, RunningWords

    allocate, write = Allocation.__init__, RunningWords.__setitem__

    def allocate_in_the_file(self, simulator, size):
        allocate(self, simulator, size)
        self.cached = np.frombuffer(device_file.allocate(size, self.address), np.uint8)

    def write_until_a_block(self, index, values):
        is_command = np.ndim(index) == 0 and index == Register.COMMAND // 4
        if armed and is_command and values & 0xFF == Command.RUN_BLOCK:
            wait_for_the_kill()
        write(self, index, values)

    armed = False
    Allocation.__init__, RunningWords.__setitem__ = allocate_in_the_file, write_until_a_block
    board = EmbeddedBoard("pynq-z2", 1000, DIRECTORY, pytest.MonkeyPatch())
    key = ecc.connect("board", overlay=board.build(FAST)).generate_key("P-256")
    armed = True
    key.exchange_many([key.public_key()] * 12)


def with_buffers(device_file, *steps):
    """Only the guard and the locks. The first buffer is not the guard's."""
    sys.modules["pynq.pl_server.global_state"] = type("State", (), {"STATE_DIR": str(DIRECTORY)})
    linux.check_system, linux.DEVICE_MEMORY = lambda: None, DIRECTORY / "mem"
    locks = Locks(DIRECTORY / "run")
    ours = linux.Linux().start_guard(ADDRESS, locks.guard_lock(ADDRESS))
    buffers = {address: device_file.allocate(8192, address) for address in (1 << 20, 2 << 20)}
    for buffer in buffers.values():
        buffer[:] = b"k" * 8192
    mapped_at = np.frombuffer(buffers[2 << 20], np.uint8).ctypes.data
    ours.hold(2 << 20, mapped_at)
    if "kill the guard" in steps:
        os.kill(int(Path("guard").read_text()), 9)
        ours.hold(2 << 20, mapped_at)
    if "close" in steps:
        ours.forget(2 << 20)
        ours.close()
    if "fork" in steps and os.fork() == 0:
        os.setsid()
        sys.stdin.read()
        os._exit(0)
    wait_for_the_kill()


if __name__ == "__main__":
    guard.COMMAND[-1:-1] = [zocl.__file__, str(DIRECTORY / "guard")]
    globals()[sys.argv[1]](zocl.DeviceFile("render"), *sys.argv[2:])

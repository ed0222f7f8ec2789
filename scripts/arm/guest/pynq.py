"""Stands in for PYNQ in the guest, with the overlay already loaded. PYNQ's own work is left out.

The registers and the buffers are plain memory, which the core outside the guest maps too.
"""

import fcntl
import mmap
import os
import sys
import termios
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np

# The real package has loaded these by the time that the driver asks for them.
for _module in (
    *("asyncio", "copy", "ctypes", "dataclasses", "hashlib", "json", "logging", "select"),
    *("shutil", "signal", "socket", "subprocess", "tempfile", "xml.etree.ElementTree"),
):
    import_module(_module)

__version__ = "3.1.2"
_DIRECTORY = Path(os.environ["BOARD_DIRECTORY"])
_PAGE_WORDS = 1024


def _mapped(name):
    with (_DIRECTORY / name).open("r+b") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0), np.uint32)


class Device:
    arch = "armv7l"

    def __init__(self):
        self.memory, self.words_taken = _mapped("memory"), 0

    def has_capability(self, name):
        return name == "MEMORY_MAPPED"

    @cached_property
    def ecc_host(self):
        """The real host, with its files in a folder of ours."""
        from pynq_driver.engine.backends.board import linux

        linux.FPGA_MANAGER, os.geteuid = _DIRECTORY, lambda: 0
        (_DIRECTORY / "state").write_text("operating")
        host = linux.Linux()
        host.start_guard = lambda address, lock: lock.close()  # The guest cannot start a Python.
        host.lock_directory = _DIRECTORY / "locks"
        return host


class Bitstream:
    def __init__(self, bitfile_name, device=None):
        self.bitfile_name, self.device = bitfile_name, device


class Overlay(Bitstream):
    def __init__(self, bitfile_name, download, device):
        assert not download
        super().__init__(bitfile_name, device)
        self.ip_dict = {"ecc": {"phys_addr": 0x43C0_0000}}

    def is_loaded(self):
        return True


class DefaultIP:
    def __init__(self, description):
        self.device, array = description["device"], _mapped("window")
        self.mmio = SimpleNamespace(
            array=array, base_addr=description["phys_addr"], length=array.nbytes
        )


class PynqBuffer(np.ndarray):
    def flush(self):
        """One system call, as XRT makes."""
        fcntl.ioctl(1, termios.FIOCLEX)

    invalidate = flush

    def freebuffer(self):
        """A run is too short to use up the memory."""


def allocate(shape, dtype, target):
    start, words = target.words_taken, int(np.prod(shape)) * np.dtype(dtype).itemsize // 4
    target.words_taken += -(-words // _PAGE_WORDS) * _PAGE_WORDS
    buffer = target.memory[start : start + words].view(dtype).reshape(shape).view(PynqBuffer)
    buffer.device_address = int(os.environ["BOARD_MEMORY_ADDRESS"]) + 4 * start
    return buffer


Device._active_device = Device.active_device = Device()
_CLOCK_MHZ = float(os.environ["BOARD_CLOCK_MHZ"])
Clocks = SimpleNamespace(_instance=SimpleNamespace(get_pl_clk=lambda _number: _CLOCK_MHZ))

pl_server = sys.modules["pynq.pl_server"] = ModuleType("pynq.pl_server")
pl_server.global_state = sys.modules["pynq.pl_server.global_state"] = SimpleNamespace(
    STATE_DIR=str(_DIRECTORY / "pl_server"), initial_global_state_file_boot_check=lambda: None
)

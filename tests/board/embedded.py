"""A board under PYNQ's own `EmbeddedDevice` and our own `Linux` host.

Only XRT, the kernel's files and /dev/mem are stood in for. The fabric becomes what reached the FPGA
manager, for the payload of each bitstream here is the text of its own `.hwh`.
"""

import ctypes
import io
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pynq
from pynq.pl_server import embedded_device, global_state, xrt_device

from hw.spec import registers
from overlay.boards import BOARDS
from overlay.design import Design
from overlay.hwh import hwh
from overlay.virtual.bitstream import token_bitstream
from overlay.virtual.fabric import Fabric
from overlay.virtual.mapping import MappedWords
from overlay.virtual.metadata import read_metadata
from overlay.virtual.registers import PsRegisters
from pynq_driver.engine.backends.board import linux
from tests.board import xrt

MANAGER = "/sys/class/fpga_manager/fpga0"
REMEMBERED = [
    (pynq.Device, "_active_device"),
    (pynq.Device, "_devices"),
    (pynq.Clocks, "_real_instance"),
]


class EmbeddedBoard:
    def __init__(self, name, pll_mhz, directory, patch):
        self.board, self.directory, self._patch = BOARDS[name], directory, patch
        self.registers = PsRegisters(self.board.family, pll_mhz)
        self.fabric, self.loads = Fabric(SimpleNamespace(ip_dict={})), 0
        self._manager = directory / MANAGER.lstrip("/")
        for folder in (self._manager, directory / "lib" / "firmware"):
            folder.mkdir(parents=True)
        self.reboot()
        self._replace_the_kernel()
        self._replace_xrt()
        # PYNQ keeps its records in its own package.
        patch.setattr(global_state, "STATE_DIR", str(directory))
        for module in (embedded_device, pynq.pl):
            patch.setattr(module, "__file__", str(directory / "module.py"))
        patch.chdir(directory)
        self._before = {slot: getattr(*slot) for slot in REMEMBERED if slot[1] in vars(slot[0])}
        self.start_process()

    def build(self, core, clock_mhz=None):
        """Write an overlay, always at the same path."""
        design = Design(core, self.board, clock_mhz)
        path = self.directory / f"{design.name}.bit"
        path.with_suffix(".hwh").write_text(hwh(design))
        path.write_bytes(token_bitstream(design.name, self.board.part, hwh(design).encode()))
        return str(path)

    def reboot(self, state="operating"):
        """BOOT.BIN loads a design without our core, /run is emptied, and PYNQ's record stays."""
        self.fabric.close()
        self.fabric = Fabric(SimpleNamespace(ip_dict={}))
        shutil.rmtree(self.directory / "run", ignore_errors=True)
        for name, text in (("state", f"{state}\n"), ("flags", "0"), ("firmware", "")):
            (self._manager / name).write_text(text)

    def start_process(self):
        """Make PYNQ forget all that it has not written to a file."""
        for owner, name in REMEMBERED:
            if name in vars(owner):
                delattr(owner, name)
        pynq.Clocks.device = None

    def close(self):
        self.fabric.close()
        self.start_process()
        for (owner, name), value in self._before.items():
            setattr(owner, name, value)

    def _replace_the_kernel(self):
        patch, machine = self._patch, self.board.family.machine

        def moved(path):
            ours = str(path).startswith(("/sys/", "/lib/firmware"))
            return self.directory / str(path).lstrip("/") if ours else Path(path)

        def opened(path, *arguments):
            if str(path) == f"{MANAGER}/firmware":
                return Firmware(self._configure)
            return open(moved(path), *arguments)

        patch.setattr(embedded_device, "Path", moved)
        for module in (embedded_device, global_state):
            patch.setattr(module, "open", opened, raising=False)
        patch.setattr(embedded_device.EmbeddedDevice, "mmap", lambda _, *span: self._map(*span))
        patch.setattr(linux, "FPGA_MANAGER", self._manager)
        patch.setattr(linux, "PROCESSES", self.directory / "proc")
        patch.setattr(linux, "DEVICE_MEMORY", self.directory / "mem")
        patch.setattr(linux.Linux, "lock_directory", self.directory / "run")
        patch.setattr(os, "geteuid", lambda: 0)
        # Not for everyone: the simulator is built for the real one.
        system = SimpleNamespace(machine=lambda: machine)
        patch.setattr(embedded_device, "platform", system, raising=False)
        patch.setattr(pynq.ps, "CPU_ARCH", machine)

    def _replace_xrt(self):
        patch, run = self._patch, subprocess.run

        def simulator():
            return self.fabric.simulator

        def running(command, **options):
            return (xrt.xclbinutil if command[0] == "xclbinutil" else run)(command, **options)

        patch.setenv("XILINX_XRT", "/usr")
        patch.setattr(subprocess, "run", running)
        # For good, as a buffer may outlive the test: its memory is numpy's, and not a mapping.
        xrt_device.libc = pynq.buffer.libc = SimpleNamespace(munmap=lambda address, length: 0)
        pynq.buffer.ctypes = ctypes  # which it imports only on a board
        if hasattr(xrt_device, "xrt"):
            vars(xrt_device.xrt).update(xrt.c_functions(xrt_device.xrt, simulator))
        else:
            patch.setattr(xrt_device, "pyxrt", xrt.pyxrt(simulator), raising=False)

    def _configure(self, name):
        swapped = (self.directory / "lib" / "firmware" / name).read_bytes()
        design = self.directory / "in the fabric.hwh"
        design.write_bytes(np.frombuffer(swapped, "i4").byteswap().tobytes())
        self.fabric.close()
        self.fabric, self.loads = Fabric(read_metadata(design)), self.loads + 1
        (self._manager / "state").write_text("operating")

    def _map(self, address, length):
        if address in self.registers:
            return self.registers.view(address, length)
        return RunningWords(self, address, length // 4)


class Firmware(io.StringIO):
    def __init__(self, load):
        super().__init__()
        self.write = load


class RunningWords(MappedWords):
    """The host's time is real here, so the core ends its work before the host looks again."""

    def __setitem__(self, index, values):
        super().__setitem__(index, values)
        simulator = self._board.fabric.simulator
        while simulator.read(registers.Register.STATUS, 1)[0] & registers.Status.BUSY:
            simulator.run(1000)

"""The PYNQ device."""

import hashlib
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pynq

from hw.spec.core import Core
from overlay.boards import BOARDS, DEFAULT_BOARD
from overlay.design import Design
from overlay.families import ZYNQ_7000
from overlay.forks import watch_forks
from overlay.hwh import hwh
from overlay.virtual import memory
from overlay.virtual.bitstream import token_bitstream
from overlay.virtual.fabric import Fabric
from overlay.virtual.host import VirtualHost
from overlay.virtual.mapping import MappedWords
from overlay.virtual.metadata import read_metadata
from overlay.virtual.registers import PsRegisters

_HAS_ZYNQ_7000 = pynq.__version__.startswith("3.")


class VirtualBoard(pynq.Device):
    """A board that simulates the core which an overlay's `.hwh` names. The `.bit` is not read.

    It is a PYNQ-Z2 unless `board` names another, or a ZCU104 under PYNQ 4, which has no Z2.
    `pll_mhz` is the IO PLL that its image boots with.

    >>> with VirtualBoard() as board:
    ...     overlay = pynq.Overlay(board.bitstream(core))
    """

    name = "virtual"

    def __init__(self, board: str | None = None, pll_mhz: int | None = None) -> None:
        super().__init__("virtual")
        board = board or (DEFAULT_BOARD if _HAS_ZYNQ_7000 else "zcu104")
        if board not in BOARDS:
            raise ValueError(f"unknown board {board!r}: choose from {', '.join(BOARDS)}")
        self.board = BOARDS[board]
        self.arch = self.board.family.machine
        self.registers = PsRegisters(self.board.family, pll_mhz or self.board.family.pll_mhz)
        self.capabilities = {"MEMORY_MAPPED": True}
        self.fabric = Fabric(SimpleNamespace(ip_dict={}))
        self.cores: list[Core] = []
        """Those that it can simulate beside the named ones, newest first."""
        self._scratch = Path(tempfile.mkdtemp(prefix="pynq-ecc-"))
        self._remove_scratch = weakref.finalize(self, shutil.rmtree, self._scratch, True)
        watch_forks(self)
        self.ecc_host = VirtualHost(self, self._scratch)

    def bitstream(self, core: Core, clock_mhz: float | None = None) -> str:
        """The path of an overlay for `core`: the `.hwh` that `build` writes, and a token `.bit`."""
        self.cores.insert(0, core)
        design = Design(core, self.board, clock_mhz)
        path = self._scratch / f"{design.name}.bit"
        payload = f"{design.name} at {design.clock_mhz} MHz, for a virtual board only"
        path.write_bytes(token_bitstream(design.name, self.board.part, payload.encode()))
        path.with_suffix(".hwh").write_text(hwh(design))
        return str(path)

    @property
    def clock_mhz(self) -> float:
        """The fabric's first clock, which sets how long a simulated cycle lasts."""
        return self.registers.clock_mhz

    @contextmanager
    def active(self) -> Iterator[None]:
        """Be PYNQ's active device for a while, and the one behind `pynq.Clocks`."""
        # PYNQ keeps both in class attributes, and has no public way to put them back.
        slots = [
            (pynq.Device, "_active_device"),
            (pynq.Clocks, "_real_instance"),
            (pynq.Clocks, "device"),
        ]
        before = [(owner, name, vars(owner)[name]) for owner, name in slots if name in vars(owner)]
        try:
            pynq.Device.active_device = self
            pynq.Clocks._real_instance = (
                pynq.ps._ClocksZynq if self.board.family is ZYNQ_7000 else pynq.ps._ClocksUltrascale
            )()
            yield
        finally:
            for owner, name in slots:
                if name in vars(owner):
                    delattr(owner, name)
            for owner, name, value in before:
                setattr(owner, name, value)

    def __enter__(self) -> "VirtualBoard":
        self._activation = self.active()
        self._activation.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._activation.__exit__(None, None, None)
        self.close()

    def close(self) -> None:
        self.fabric.close()
        self._remove_scratch()

    def after_fork(self) -> None:
        """The bitstreams and the locks are the parent's."""
        self._remove_scratch.detach()

    # The rest is what PYNQ asks of a device.

    def get_bitfile_metadata(self, bitfile_name: str, partial: bool = False) -> Any:
        path = Path(bitfile_name).with_suffix(".hwh")
        if not path.exists():
            raise RuntimeError("Unable to find metadata for bitstream")
        return read_metadata(path)

    def download(self, bitstream: Any, parser: Any) -> None:
        fabric = Fabric(parser, self.cores)
        self.fabric.close()
        self.fabric = fabric
        path = Path(bitstream.bitfile_name)
        self.ecc_host.downloaded = path, hashlib.sha1(path.read_bytes()).hexdigest()
        self.post_download(bitstream, parser, self.name)

    def mmap(self, address: int, length: int) -> Any:
        if address in self.registers:
            return self.registers.view(address, length)
        return MappedWords(self, address, length // 4)

    def allocate(self, shape: Any, dtype: Any, **options: Any) -> Any:
        if self.fabric.simulator is None:
            raise RuntimeError("Overlay is not downloaded")
        return memory.allocate(self, self.fabric.simulator, shape, dtype)

    def flush(self, allocation: memory.Allocation, offset: int, pointer: int, size: int) -> None:
        allocation.flush(offset, size)

    def invalidate(
        self, allocation: memory.Allocation, offset: int, pointer: int, size: int
    ) -> None:
        allocation.invalidate(offset, size)

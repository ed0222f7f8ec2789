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

import numpy as np
import pynq
from pynq.metadata.runtime_metadata_parser import RuntimeMetadataParser
from pynqmetadata.frontends import Metadata

from hw.spec.core import Core
from overlay.boards import BOARDS, DEFAULT_BOARD
from overlay.design import Design
from overlay.forks import watch_forks
from overlay.hwh import hwh
from overlay.virtual import memory
from overlay.virtual.fabric import Fabric
from overlay.virtual.host import VirtualHost
from overlay.virtual.mapping import MappedWords

_BOARD = BOARDS[DEFAULT_BOARD]
_CRYSTAL_MHZ = int(_BOARD.ps7["CRYSTAL_PERIPHERAL_FREQMHZ"])

# The PS's clock registers, as word indices. A PLL's multiplier is at bit 12, and a clock's two
# divisors are at bits 8 and 20.
_SLCR_ADDRESS = 0xF800_0000
_ARM_PLL, _IO_PLL, _CPU_CLOCK, _FCLK0 = 0x100 // 4, 0x108 // 4, 0x120 // 4, 0x170 // 4


class VirtualBoard(pynq.Device):
    """A PYNQ-Z2 that simulates the core which an overlay's `.hwh` names. The `.bit` is not read.

    >>> with VirtualBoard() as board:
    ...     overlay = pynq.Overlay(board.bitstream(core))
    """

    name = "virtual"
    arch = pynq.ps.ZYNQ_ARCH

    def __init__(self) -> None:
        super().__init__("virtual")
        self.capabilities = {"MEMORY_MAPPED": True}
        self.fabric = Fabric(SimpleNamespace(ip_dict={}))
        self.cores: list[Core] = []
        """Those that it can simulate beside the named ones, newest first."""
        self._scratch = Path(tempfile.mkdtemp(prefix="pynq-ecc-"))
        self._remove_scratch = weakref.finalize(self, shutil.rmtree, self._scratch, True)
        watch_forks(self)
        self.ecc_host = VirtualHost(self, self._scratch)
        self._slcr = np.zeros(1024, np.uint32)
        cpu_mhz = int(_BOARD.ps7["APU_PERIPHERAL_FREQMHZ"])
        self._slcr[_ARM_PLL] = 2 * cpu_mhz // _CRYSTAL_MHZ << 12
        self._slcr[_CPU_CLOCK] = 2 << 8
        self._slcr[_IO_PLL] = _BOARD.io_pll_mhz // _CRYSTAL_MHZ << 12
        self._slcr[_FCLK0 : _FCLK0 + 16 : 4] = 1 << 20 | 10 << 8

    def bitstream(self, core: Core, clock_mhz: float | None = None) -> str:
        """The path of an overlay for `core`: the `.hwh` that `build` writes, and a token `.bit`."""
        self.cores.insert(0, core)
        design = Design(core, _BOARD, clock_mhz)
        path = self._scratch / f"{design.name}.bit"
        path.write_text(f"{design.name} at {design.clock_mhz} MHz, for a virtual board only\n")
        path.with_suffix(".hwh").write_text(hwh(design))
        return str(path)

    @property
    def clock_mhz(self) -> float:
        """FCLK0, which sets how long a simulated cycle lasts."""
        control = int(self._slcr[_FCLK0])
        return _BOARD.io_pll_mhz / ((control >> 8 & 63) * (control >> 20 & 63))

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
            pynq.Clocks._real_instance = pynq.ps._ClocksZynq()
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
        return RuntimeMetadataParser(Metadata(input=str(path)))

    def download(self, bitstream: Any, parser: Any) -> None:
        fabric = Fabric(parser, self.cores)
        self.fabric.close()
        self.fabric = fabric
        path = Path(bitstream.bitfile_name)
        self.ecc_host.downloaded = path, hashlib.sha1(path.read_bytes()).hexdigest()
        self.post_download(bitstream, parser, self.name)

    def mmap(self, address: int, length: int) -> Any:
        if 0 <= (offset := address - _SLCR_ADDRESS) < self._slcr.nbytes:
            return self._slcr[offset // 4 : (offset + length) // 4]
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

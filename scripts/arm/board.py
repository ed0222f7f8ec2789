"""An emulated board: guest processes that share one core, one overlay and one home folder."""

import hashlib
import json
import socket
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from hw.spec import registers
from hw.spec.core import Core
from overlay.boards import BOARDS
from overlay.design import Design
from overlay.errors import ToolError
from overlay.hwh import hwh
from scripts.arm.core import OutsideCore
from scripts.arm.machine import Machine

_BITSTREAM_BYTES = 4_045_564
"""An XC7Z020's, before compression. The driver may have to hash it."""
_SYSTEM_CALLS = {
    **{3: "read", 4: "write", 6: "close", 20: "getpid", 45: "brk", 54: "ioctl", 91: "munmap"},
    **{168: "poll", 174: "sigaction", 175: "sigprocmask", 192: "mmap", 224: "gettid"},
    **{240: "futex", 263: "clock_gettime", 265: "clock_nanosleep", 289: "send", 291: "recv"},
    **{322: "openat", 384: "getrandom", 397: "statx", 403: "clock_gettime"},
    **{407: "clock_nanosleep", 422: "futex"},
}


@dataclass(frozen=True)
class Count:
    """What the guest did between two marks."""

    instructions: int
    words_written: int
    words_read: int
    system_calls: Counter[str]

    @classmethod
    def parse(cls, line: str) -> "Count":
        instructions, written, read, *pairs = line.split()
        calls: Counter[str] = Counter()
        for number, count in (map(int, pair.split(":")) for pair in pairs):
            calls[_SYSTEM_CALLS.get(number, f"number {number}")] += count
        return cls(int(instructions), int(written), int(read), calls)


class EmulatedBoard:
    """The overlay is already loaded, as PYNQ's record of it says."""

    def __init__(self, machine: Machine, core: Core, directory: Path) -> None:
        self._machine, self._directory = machine, directory
        self._core = OutsideCore(core, directory)
        design = Design(core, BOARDS["pynq-z2"])
        bitstream = directory / f"{design.name}.bit"
        bitstream.write_bytes(bytes(_BITSTREAM_BYTES))
        bitstream.with_suffix(".hwh").write_text(hwh(design))
        digest = hashlib.sha1(bitstream.read_bytes()).hexdigest()
        record = {"bitfile_name": str(bitstream), "bitfile_hash": digest}
        (directory / "pl_server").mkdir()
        (directory / "pl_server" / "global_pl_state_.json").write_text(json.dumps(record))
        self.settings = {
            "XILINX_XRT": "/usr",
            "BOARD_DIRECTORY": str(directory),
            "BOARD_CLOCK_MHZ": str(design.clock_mhz),
            "BOARD_MEMORY_ADDRESS": str(self._core.memory_address),
        }

    def run(self, script: str, *arguments: str) -> list[tuple[str, Count]]:
        """Run a script of `guest/`. Each label that it printed comes with the stretch so named."""
        marks = self._directory / "marks"
        ours, theirs = socket.socketpair()
        plugin = (
            f"{self._machine.plugin()},marks={marks},window={self._directory / 'window'},"
            f"core={theirs.fileno()},control={4 * registers.CONTROL.words}"
        )
        path = Path(__file__).with_name("guest") / script
        with ours, (self._directory / "labels").open("w+") as labels:
            with theirs:
                guest = subprocess.Popen(
                    [*self._machine.python("-plugin", plugin), str(path), *arguments],
                    env=self._machine.environment(self._directory) | self.settings,
                    cwd=self._directory,
                    pass_fds=[theirs.fileno()],
                    stdout=labels,
                    stderr=sys.__stderr__,
                )
            try:
                self._core.serve(ours)
            except BaseException:
                guest.kill()
                raise
            finally:
                status = guest.wait()
            if status:
                raise ToolError(f"{script} failed on the emulated board, with status {status}")
            labels.seek(0)
            # Marks come in pairs, one at each end of a stretch.
            stretches = map(Count.parse, marks.read_text().splitlines()[1::2])
            return list(zip(labels.read().splitlines(), stretches, strict=True))

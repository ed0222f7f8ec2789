"""The core, outside the guest. It answers by filling the plain memory that the guest has mapped."""

import socket
import struct
import zlib
from pathlib import Path

import numpy as np

from hw.spec import registers
from hw.spec.core import Core
from hw.spec.jobs import RunShape
from hw.spec.registers import Command, Register, Status
from pynq_driver.engine.backends.model import ModelBus

_MEMORY_WORDS = 1 << 20
_WRITE = struct.Struct("<II")


class OutsideCore:
    """The `model` back end behind two files: `window` for its registers, and `memory` for DMA.

    A command has ended before the guest's next instruction. Single jobs are computed. Of a block,
    the first group of jobs is computed, and its answers are replayed for the rest.
    """

    def __init__(self, core: Core, directory: Path) -> None:
        self._bus = ModelBus(core)
        self._buffer = self._bus.allocate(_MEMORY_WORDS)
        self.memory_address = self._buffer.address
        self._memory = np.memmap(directory / "memory", np.uint32, "w+", shape=_MEMORY_WORDS)
        self._window = np.memmap(directory / "window", np.uint32, "w+", shape=registers.SPAN // 4)
        self._replayed: dict[Register, int] = {}
        self._show(registers.CONTROL)

    def serve(self, guest: socket.socket) -> None:
        """Take the writes that the plugin sends, until the guest ends."""
        with guest.makefile("rb") as writes:
            while len(write := writes.read(_WRITE.size)) == _WRITE.size:
                offset, word = _WRITE.unpack(write)
                if offset == Register.COMMAND:
                    self._command(**registers.COMMAND.unpack(word))
                elif offset != Register.MAGIC:  # The plugin's way to wait for what it has sent.
                    self._write(offset, word)
                if offset in registers.CONTROL:
                    self._show(registers.CONTROL)
                    for register, value in self._replayed.items():
                        self._window[register // 4] = value
                    guest.sendall(b"\0")

    def _command(self, command: int, jobs: int) -> None:
        self._replayed = {}
        if command == Command.RUN_BLOCK:
            self._replay_block(jobs)
        else:
            self._carry_out(command, jobs)
        self._show(registers.RESULTS)

    def _carry_out(self, command: int, jobs: int) -> None:
        self._write(Register.COMMAND, registers.COMMAND.pack(command=command, jobs=jobs))
        while self._read(Register.STATUS) & Status.BUSY:
            self._bus.pause(100_000)

    def _replay_block(self, jobs: int) -> None:
        shape = RunShape.unpack(self._read(Register.PROGRAM), self._read(Register.SHAPE))
        source, target = (
            (self._read(register) - self.memory_address) // 4
            for register in (Register.SOURCE, Register.TARGET)
        )
        self._buffer.array[:] = self._memory
        # A last, smaller group is run too, for its cycles.
        sizes, cycles = shape.group_sizes(jobs), {}
        for size in sorted(set(sizes)):
            group = self._buffer.array[source:][: size * shape.job_words]
            self._write(Register.JOBS_CRC, zlib.crc32(group.tobytes()))
            self._carry_out(Command.RUN_BLOCK, size)
            cycles[size] = self._read(Register.PROGRAM_CYCLES)
        answers = self._buffer.array[target:][: sizes[0] * shape.result_words]
        results = np.resize(answers, jobs * shape.result_words)
        self._memory[target : target + len(results)] = results
        self._replayed = {
            Register.PROGRAM_CYCLES: sum(map(cycles.__getitem__, sizes)),
            Register.CRC: zlib.crc32(results.tobytes()),
        }

    def _read(self, offset: int) -> int:
        return int(self._bus.read(offset, 1)[0])

    def _write(self, offset: int, word: int) -> None:
        self._bus.write(offset, np.array([word], np.uint32))

    def _show(self, part: registers.Window) -> None:
        start = part.offset // 4
        self._window[start : start + part.words] = self._bus.read(part.offset, part.words)

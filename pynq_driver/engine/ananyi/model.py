"""The `ananyi` core in Python: `hw.ananyi`'s results and cycles, an instruction at a time."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hw.spec import isa, registers
from hw.spec.ananyi import microprogram
from hw.spec.ananyi.bus import HALTED, HALTED_WORD, MEMORY, RESET_CYCLES
from hw.spec.ananyi.instructions import (
    INSTRUCTION,
    JUMP,
    OPCODE_MASK,
    REGISTER,
    STOP,
    WORDS,
    Halt,
    Mnemonic,
    read_value,
    value_words,
    write_value,
)
from hw.spec.ananyi.microprogram import Phases, cycles_of
from hw.spec.core import Core
from hw.spec.registers import Command, Register, Status
from hw.spec.units.ananyi import invert
from hw.spec.units.nist_primes import PRIMES, NistPrime
from pynq_driver.engine.backends.bus import Buffer, Bus, Words
from pynq_driver.errors import HardwareError, InvalidArgument


class _Decoded(NamedTuple):
    mnemonic: Mnemonic
    prime: NistPrime
    operands: tuple[int, ...]
    result: int
    until_start: Phases


@lru_cache(maxsize=4096)
def _decode(word: int) -> _Decoded | Halt:
    fields = INSTRUCTION.unpack(word)
    if fields["prime"] >= len(PRIMES):
        return Halt.UNDEFINED_OPCODE
    mnemonic, prime = Mnemonic(fields["operation"]), PRIMES[fields["prime"]]
    operands = (fields["operand1"], fields["operand2"])[: 1 if mnemonic is Mnemonic.INV else 2]
    if max(*operands, fields["result"]) + value_words(prime) > WORDS:
        return Halt.PAST_THE_END
    until_start = microprogram.operand_phases(prime, operands)
    return _Decoded(mnemonic, prime, operands, fields["result"], until_start)


class ImageMachine:
    """The memory, the registers A and B and the program counter. `halt` is None while it runs."""

    def __init__(self) -> None:
        self.words = [0] * WORDS
        self.a = self.b = self.pc = 0
        self.halt: Halt | None = Halt.UNFINISHED

    def start(self, entry: int) -> None:
        """GLOBAL START."""
        self.pc, self.halt = entry, None

    def step(self) -> Phases:
        """Execute one instruction, and return the phases that the control unit went through."""
        if self.pc == REGISTER:
            self.halt = Halt.RESERVED_ADDRESS
            return microprogram.RESERVED_PHASES
        word = self.words[self.pc]
        self.pc = (self.pc + 1) % WORDS
        if word & OPCODE_MASK == STOP:
            self.halt = Halt.STOP
            return microprogram.STOP_PHASES
        if word & OPCODE_MASK == JUMP:
            self.pc = INSTRUCTION.unpack(word)["operand1"]
            return microprogram.JUMP_PHASES
        if isinstance(decoded := _decode(word), Halt):
            self.halt = decoded
            return microprogram.REFUSED_PHASES
        return decoded.until_start + self._execute(decoded)

    def _execute(self, decoded: _Decoded) -> Phases:
        mnemonic, prime, operands, result, _ = decoded
        p, count, inverting = prime.value, value_words(prime), 0
        values = [read_value(self.words, at, count) if at else self.a for at in operands]
        a, b = self.a, self.b = [*values, 0][:2]
        if max(a, b) >= p:
            self.halt = Halt.UNREDUCED_OPERAND
            return ()
        if mnemonic is Mnemonic.MULT:
            self.a = a * b % p
        elif mnemonic is not Mnemonic.INV:
            self.a = (a + b if mnemonic is Mnemonic.ADD else a - b) % p
        elif a:
            self.a, inverting = invert(a, p)
        else:
            self.halt = Halt.ZERO_INVERSE
            return ()
        if result != REGISTER:
            write_value(self.words, result, count, self.a)
        return microprogram.result_phases(mnemonic, prime, result, inverting)


class ImageModelBus(Bus):
    """The access rules of `hw.ananyi.port`. Time passes only in `pause`."""

    name = "model"

    def __init__(self, core: Core, *, activity: bool = False) -> None:
        if activity:
            raise InvalidArgument(f"only rtl counts the activity of the {core.name} core")
        self._core, self.machine = core, ImageMachine()
        self._settings: dict[int, int] = {Register.INTERRUPT_ENABLE: 0, Register.PROGRAM: 0}
        self._flags, self._cycles = Status(0), 0
        self._cycles_ahead = 0
        """Work that the machine has done beyond the time that has passed."""

    def read(self, offset: int, count: int) -> Words:
        start = (offset - MEMORY.offset) // 4
        if offset in MEMORY and start + count <= WORDS and Status.BUSY not in self._flags:
            return np.array(self.machine.words[start : start + count], np.uint32)
        return np.array([self._read(offset + 4 * at) for at in range(count)], np.uint32)

    def _read(self, offset: int) -> int:
        machine = self.machine
        if offset in MEMORY and Status.BUSY not in self._flags:
            return machine.words[(offset - MEMORY.offset) // 4]
        if offset in HALTED:
            return HALTED_WORD.pack(halt=machine.halt or 0, pc=machine.pc)
        if offset not in registers.CONTROL:
            self._flags |= Status.REFUSED
        return {
            **registers.identity(self._core.name, isa.ISA_VERSION, self._core.build_hash),
            Register.STATUS: int(self._flags),
            Register.CYCLES_LOW: self._cycles % (1 << 32),
            Register.CYCLES_HIGH: self._cycles >> 32,
            **self._settings,
        }.get(offset, 0)

    def write(self, offset: int, words: Words) -> None:
        idle = Status.BUSY not in self._flags
        for at, word in zip(range(offset, offset + 4 * len(words), 4), words.tolist(), strict=True):
            if at in MEMORY and idle:
                self.machine.words[(at - MEMORY.offset) // 4] = word
            elif at == Register.COMMAND:
                self._command(registers.COMMAND.unpack(word)["command"])
                idle = Status.BUSY not in self._flags
            elif at == Register.INTERRUPT_ENABLE:
                self._settings[at] = word & 1
            elif at == Register.PROGRAM and idle:
                self._settings[at] = word % WORDS
            else:
                self._flags |= Status.REFUSED

    def _command(self, command: int) -> None:
        if command == Command.CLEAR:
            self._flags &= Status.BUSY
        elif command == Command.RESET:
            self.machine = ImageMachine()
            self._begin(RESET_CYCLES)
        elif command == Command.RUN and Status.BUSY not in self._flags:
            self.machine.start(self._settings[Register.PROGRAM])
            self._begin(0)
        else:
            self._flags |= Status.REFUSED

    def _begin(self, cycles_ahead: int) -> None:
        self._flags = self._flags & ~Status.DONE | Status.BUSY
        self._cycles, self._cycles_ahead = 0, cycles_ahead

    def pause(self, cycles: int) -> None:
        self._cycles_ahead -= cycles
        while self.machine.halt is None and self._cycles_ahead <= 0:
            taken = cycles_of(self.machine.step())
            self._cycles += taken
            self._cycles_ahead += taken
        if Status.BUSY in self._flags and self._cycles_ahead <= 0:
            self._flags = self._flags & ~Status.BUSY | Status.DONE

    def allocate(self, words: int) -> Buffer:
        raise HardwareError(f"the {self._core.name} core does not reach the host's memory")

    def close(self) -> None:
        pass

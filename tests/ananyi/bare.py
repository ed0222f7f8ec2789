"""The thesis's machine over its bus alone, with no driver."""

from typing import NamedTuple

import numpy as np

from hw.spec.ananyi.bus import HALTED, HALTED_WORD, MEMORY
from hw.spec.ananyi.instructions import Halt
from hw.spec.registers import Command, Register, Status

ADD, MULT, INV, SUB, JUMP, STOP = 0b00000, 0b01000, 0b10000, 0b11000, 0b11110, 0b11111
SIZES = [6, 7, 8, 12, 17]


def instruction(opcode, operand1=0, operand2=0, result=0):
    return opcode << 27 | operand1 << 18 | operand2 << 9 | result


def image(*instructions, **at):
    words = [0, *instructions] + [0] * (511 - len(instructions))
    for address, word in at.items():
        words[int(address[2:])] = word
    return words


def put(words, address, size, number):
    words[address : address + size] = [(number >> 32 * at) % 2**32 for at in range(size)]


def value(words, address, size):
    return sum(word << 32 * index for index, word in enumerate(words[address : address + size]))


class Ending(NamedTuple):
    halt: Halt
    pc: int
    cycles: int
    words: list[int]


def write(bus, offset, *words):
    bus.write(offset, np.array(words, np.uint32))


def status(bus):
    return Status(int(bus.read(Register.STATUS, 1)[0]))


def finish(bus, patience=2_000_000):
    """Whether the machine came to stand."""
    for _ in range(0, patience, 500):
        bus.pause(500)
        if Status.BUSY not in status(bus):
            return True
    return False


def reset(bus):
    write(bus, Register.COMMAND, Command.RESET)
    assert finish(bus)
    write(bus, Register.COMMAND, Command.CLEAR)


def begin(bus, words, entry=1):
    reset(bus)
    write(bus, MEMORY.offset, *words)
    write(bus, Register.PROGRAM, entry)
    write(bus, Register.COMMAND, Command.RUN)


def run(bus, words, entry=1, patience=2_000_000):
    """How the image ends, or None if it does not."""
    begin(bus, words, entry)
    if not finish(bus, patience):
        return None
    assert status(bus) == Status.DONE
    halted = HALTED_WORD.unpack(int(bus.read(HALTED.offset, 1)[0]))
    cycles = int(bus.read(Register.CYCLES_LOW, 1)[0])
    return Ending(Halt(halted["halt"]), halted["pc"], cycles, bus.read(MEMORY.offset, 512).tolist())

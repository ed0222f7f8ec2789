"""Everything that someone who comes to a core after us can get out of it."""

import zlib

import numpy as np

from hw.spec import registers
from hw.spec.isa import Bundle, Control
from hw.spec.jobs import RunShape
from hw.spec.registers import Command, Register, Status
from pynq_driver.engine.backends.words import to_words


class Raw:
    """The core as any root process can reach it."""

    def __init__(self, board):
        simulator = board.fabric.simulator
        self.read, self.write, self.pause = simulator.read, simulator.write, simulator.run


def read_everything(bus):
    """The whole address map."""
    pages = range(0, registers.SPAN, 4096)
    return np.concatenate([bus.read(offset, 1024) for offset in pages])


def read_windows(bus, core):
    """The readable windows, then what a program of the reader's own finds in the others."""
    found = [bus.read(registers.RESULTS.offset, registers.RESULTS.words)]
    found.append(bus.read(registers.DATA.offset, core.data_entries * 32))
    values = min(core.registers, 56)
    shape = RunShape(core.instructions - 1, 1, 0, values, values, 0, core.words)
    bus.write(Register.PROGRAM, np.array(shape.pack(), np.uint32))
    stop = Bundle(control=Control.STOP).encode()
    last = registers.INSTRUCTIONS_INDEX.pack(address=shape.entry)
    bus.write(registers.INSTRUCTIONS.offset + 4 * last, to_words([stop], 4).ravel())
    # Anything but zeros in the job window fails this CRC, and then shows as CORRUPT.
    bus.write(Register.JOBS_CRC, np.array([zlib.crc32(bytes(4 * shape.job_words))], np.uint32))
    for command in (Command.CLEAR, Command.RUN):
        word = registers.COMMAND.pack(command=command, jobs=1)
        bus.write(Register.COMMAND, np.array([word], np.uint32))
    while int(bus.read(Register.STATUS, 1)[0]) & (Status.BUSY | Status.DONE) != Status.DONE:
        bus.pause(3000)
    found.append(bus.read(Register.STATUS, 1) & int(Status.CORRUPT))
    found.append(bus.read(registers.RESULTS.offset, registers.RESULTS.words))
    return np.concatenate(found)

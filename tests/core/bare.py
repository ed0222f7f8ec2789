"""Hand-made programs on a bus, with no compiler in between."""

import zlib
from dataclasses import dataclass

import numpy as np

from hw.spec import registers
from hw.spec.cores import FAST
from hw.spec.isa import LANES, Bundle, Control, Op, Slot
from hw.spec.jobs import RunShape
from hw.spec.registers import Command
from pynq_driver.engine.backends.words import from_words, to_words
from pynq_driver.engine.compiler.compile import padded
from pynq_driver.engine.compiler.program import CompiledProgram
from pynq_driver.engine.supervisor import Tally
from pynq_driver.engine.supervisor.loader import Loader
from pynq_driver.engine.supervisor.port import Port

DRAIN = 70
"""A delay after which any result has landed."""


def bundle(*slots, core=FAST, **fields):
    lanes = [Slot()] * LANES
    for slot in slots:
        lanes[core.lane(slot.op)] = slot
    return Bundle(tuple(lanes), **fields)


def stop():
    return bundle(control=Control.STOP, delay=DRAIN)


def program(
    bundles, *, inputs, outputs, core=FAST, contexts=1, first_output=0, secret=False, **parts
):
    shape = RunShape(0, contexts, secret, inputs, outputs, first_output, core.words)
    return CompiledProgram(shape, tuple(bundles), **parts)


@dataclass(frozen=True)
class Finished:
    cycles: int
    faults: list
    outputs: list


class Bare:
    def __init__(self, bus, core=FAST):
        self.bus, self.core = bus, core
        self.port = Port(bus, core)
        self.loader = Loader(self.port, core)
        self.port.reset()
        self.port.write(registers.Register.INTERRUPT_ENABLE, [1])

    def start(self, program, jobs):
        shape = self.loader.select(program)
        if shape.inputs:
            values = [value for job in jobs for value in job]
            self.port.write(registers.JOBS.offset, words := to_words(values, shape.words))
            self.port.write_word(registers.Register.JOBS_CRC, zlib.crc32(words))
        self.port.command(Command.RUN, len(jobs))
        return shape

    def finish(self, *arguments):
        """The cycles that the run took."""
        self.port.charge(tally := Tally())
        self.port.finish(*arguments)
        return tally.cycles

    def run(self, program, jobs, expected_cycles=100_000):
        shape = self.start(program, jobs)
        cycles = self.finish(expected_cycles)
        rows = self.port.result(len(jobs) * shape.result_words)
        rows = np.frombuffer(rows, np.uint32).reshape(len(jobs), -1)
        outputs = [from_words(row[1:], shape.words) for row in rows]
        return Finished(cycles, [int(row[0]) for row in rows], outputs)

    def memory(self):
        """Every register of every context."""
        core = self.core
        starts = (registers.DATA_INDEX.pack(address=entry) for entry in range(core.data_entries))
        rows = (self.port.read(registers.DATA.offset + 4 * start, core.words) for start in starts)
        return [from_words(row, core.words)[0] for row in rows]

    def operate(self, op, modulus, jobs):
        """One operation on each job's operands, issued in consecutive cycles."""
        core = self.core
        delay = max(DRAIN, core.behaviour(op, core.setups(modulus)).latency)
        first = bundle(Slot(op, d=3, a=0, b=1, c=2), core=core, delay=delay, control=Control.WAIT)
        steps = padded(first, len(jobs))
        if op in (Op.INVERT, Op.DIVIDE):
            steps.append(bundle(Slot(Op.TAKE, d=3), core=core))
        made = program(
            [*steps, stop()],
            inputs=len(jobs[0]),
            outputs=1,
            core=core,
            first_output=3,
            contexts=len(jobs),
            moduli=(modulus,),
        )
        return [outputs[0] for outputs in self.run(made, jobs).outputs]

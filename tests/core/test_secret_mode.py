"""What the bus may read, and what a wipe leaves behind."""

import zlib

import numpy as np
import pytest

import pynq_driver as ecc
from hw.spec import registers
from hw.spec.cores import FAST
from hw.spec.isa import Control, Op, Slot
from hw.spec.registers import Command, Register, Status
from pynq_driver.engine.backends.rtl import RtlBus
from pynq_driver.engine.backends.words import from_words, to_words
from tests.core.bare import bundle, program, stop
from tests.inside import supervisor_on

KEY = 0x5EC12E7 << 400 | 0xC0FFEE
COPY = [bundle(Slot(Op.MOVE, d=9, a=0)), stop()]
SECRET_COPY = program(COPY, inputs=1, outputs=1, first_output=9, secret=True)
OPEN_COPY = program(COPY, inputs=1, outputs=1, first_output=9)


def register(bare, number):
    offset = registers.DATA.offset + 4 * registers.DATA_INDEX.pack(address=number)
    return from_words(bare.port.read(offset, FAST.words), FAST.words)[0]


def result(bare):
    return from_words(bare.port.read(registers.RESULTS.offset + 4, FAST.words), FAST.words)[0]


def refused(bare):
    status = Status(int(bare.port.read(Register.STATUS, 1)[0]))
    bare.port.command(Command.CLEAR)
    return Status.REFUSED in status


def run_on_zeros(bare):
    """This fails its CRC unless the job window holds zeros."""
    bare.port.write_word(Register.JOBS_CRC, zlib.crc32(bytes(4 * FAST.words)))
    bare.port.command(Command.RUN, 1)
    bare.port.finish(1000)
    assert result(bare) == 0


def test_an_open_program_leaves_its_registers_readable(bare):
    bare.run(OPEN_COPY, [[KEY]])
    assert (register(bare, 0), register(bare, 9), refused(bare)) == (KEY, KEY, False)


def test_secret_mode_reads_only_the_result_window(bare):
    assert bare.run(SECRET_COPY, [[KEY]]).outputs == [[KEY]]
    assert not refused(bare)
    for window in (registers.DATA, registers.JOBS, registers.TABLE, registers.INSTRUCTIONS):
        assert not bare.port.read(window.offset, FAST.words).any()
        assert refused(bare)


def test_a_secret_job_cannot_be_run_twice(bare):
    bare.run(SECRET_COPY, [[KEY]])
    run_on_zeros(bare)


@pytest.mark.parametrize(
    "offset",
    [
        Register.SHAPE,
        registers.MODULI.offset + 4 * registers.MODULI_INDEX.pack(slot=3),
        registers.INSTRUCTIONS.offset + 4 * registers.INSTRUCTIONS_INDEX.pack(address=2047),
        registers.TABLE.offset + 4 * registers.TABLE_INDEX.pack(address=2047),
    ],
)
def test_any_setup_first_wipes_a_waiting_key_and_the_last_result(bare, offset):
    bare.run(SECRET_COPY, [[KEY]])
    bare.port.write(registers.JOBS.offset, to_words([KEY], FAST.words))
    bare.port.write(offset, SECRET_COPY.shape.pack()[1:])
    assert result(bare) == 0
    run_on_zeros(bare)


def test_a_later_program_finds_no_key(bare):
    bare.run(SECRET_COPY, [[KEY]])
    dump = program([stop()], inputs=0, outputs=16)
    assert bare.run(dump, [[]]).outputs == [[0] * 16]


def test_a_running_core_refuses_setup_and_keeps_its_mode(bare):
    endless = program([bundle(control=Control.JUMP)], inputs=1, outputs=0, secret=True)
    bare.start(endless, [[KEY]])
    bare.bus.pause(100)
    bare.port.write(Register.PROGRAM, OPEN_COPY.shape.pack())
    assert refused(bare)
    assert (register(bare, 0), refused(bare)) == (0, True)
    bare.port.reset()
    bare.loader.select(OPEN_COPY)
    assert register(bare, 0) == 0


def state_after(work, d):
    """Every bit of the simulated design, once `work` is done with the key d and the core reset."""
    bus = RtlBus(FAST)
    before = np.frombuffer(bus.simulator.snapshot(), np.uint8)
    supervisor = supervisor_on(bus, FAST)
    work(ecc.Device(supervisor), d)
    dirty = np.frombuffer(bus.simulator.snapshot(), np.uint8)
    supervisor.reload()
    return before, dirty, np.frombuffer(bus.simulator.snapshot(), np.uint8)


@pytest.mark.parametrize("curve", ["P-256", "P-384"])
def test_no_bit_of_the_design_depends_on_the_key_after_a_reset(rtl, curve):
    def work(device, d):
        key = device.private_key(curve, d)
        key.sign_many([b"message"] * FAST.contexts)
        key.sign(b"message")

    first, second = (state_after(work, d) for d in (3**150, 5**100))
    # The two simulators' own pointers differ from the start.
    pointers = np.repeat((first[0] != second[0]).reshape(-1, 8).any(axis=1), 8)
    assert ((first[1] != second[1]) & ~pointers).any()
    assert np.flatnonzero((first[2] != second[2]) & ~pointers).tolist() == []

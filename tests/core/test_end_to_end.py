"""What the host sends is what the core uses, and only a finished job's result is a success."""

from dataclasses import replace

import pytest

from hw.spec import registers
from hw.spec.cores import FAST
from hw.spec.isa import Op, Slot
from hw.spec.registers import Command, Register, Status
from hw.spec.unit import Modulus
from pynq_driver import HardwareError
from pynq_driver.engine.backends.model import ModelBus
from pynq_driver.engine.backends.rtl import RtlBus
from pynq_driver.engine.backends.words import to_words
from tests.core.bare import DRAIN, Bare, bundle, program, stop

COPY = program([bundle(Slot(Op.MOVE, d=1)), stop()], inputs=1, outputs=1, first_output=1)
DOUBLE = program(
    [bundle(Slot(Op.ADD, d=1), delay=DRAIN), stop()],
    inputs=1,
    outputs=1,
    first_output=1,
    moduli=(Modulus(65537, 17),),
)


@pytest.fixture
def recovering(bare):
    yield bare
    bare.port.reset()
    bare.loader.forget()
    assert bare.run(COPY, [[3]]).outputs == [[3]]


def spoil_writes(monkeypatch, bare, offset, spoil):
    """As a fault between the host and the core would."""
    write = bare.bus.write
    monkeypatch.setattr(
        bare.bus,
        "write",
        lambda at, words: write(*(spoil(at, words) if at == offset else (at, words))),
    )


def flipped(offset, words):
    return offset, words ^ 4


def misplaced(offset, words):
    return offset + 4, words


@pytest.mark.parametrize("spoil", [flipped, misplaced])
def test_a_damaged_job_gives_no_result(recovering, monkeypatch, spoil):
    with monkeypatch.context() as patch, pytest.raises(HardwareError, match="withheld"):
        spoil_writes(patch, recovering, registers.JOBS.offset, spoil)
        recovering.run(COPY, [[5]])
    assert not recovering.port.read(registers.RESULTS.offset, 2).any()


@pytest.mark.parametrize("spoil", [flipped, misplaced])
@pytest.mark.parametrize(
    "offset", [registers.INSTRUCTIONS.offset, registers.MODULI.offset, Register.PROGRAM]
)
def test_a_damaged_load_is_not_run(recovering, monkeypatch, offset, spoil):
    recovering.loader.forget()
    with monkeypatch.context() as patch, pytest.raises(HardwareError, match="damaged"):
        spoil_writes(patch, recovering, offset, spoil)
        recovering.loader.select(DOUBLE)


def test_a_wiped_window_is_no_result(recovering):
    shape = recovering.start(COPY, [[0]])
    recovering.finish(1000)
    assert not any(recovering.port.result(shape.result_words))
    recovering.port.reset()
    with pytest.raises(HardwareError, match="damaged"):
        recovering.port.result(shape.result_words)


def test_a_corrupt_core_runs_nothing_until_it_has_recovered(recovering):
    port = recovering.port
    recovering.loader.select(COPY)
    port.write(registers.JOBS.offset, to_words([5], FAST.words))
    port.command(Command.RUN, 1)
    with pytest.raises(HardwareError, match="withheld"):
        port.finish(2000)
    recovering.start(COPY, [[5]])
    assert port.read(Register.STATUS, 1)[0] == Status.CORRUPT | Status.REFUSED
    assert (port.reset(), port.reset()) == (False, True)


@pytest.mark.parametrize("backend", ["model", "rtl"])
def test_a_job_on_a_modulus_that_was_never_set_up_fails(request, backend):
    request.getfixturevalue(backend)
    bare = Bare({"model": ModelBus, "rtl": RtlBus}[backend](FAST))
    assert bare.run(DOUBLE, [[5]]).outputs == [[10]]
    elsewhere = replace(DOUBLE.bundles[0], slots=(Slot(), Slot(Op.ADD, d=1, modulus=1)))
    bare.port.write(registers.INSTRUCTIONS.offset, to_words([elsewhere.encode()], 4))
    with pytest.raises(HardwareError, match="never set up"):
        bare.run(DOUBLE, [[5]])
    bare.bus.close()

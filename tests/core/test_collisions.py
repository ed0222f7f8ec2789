"""A block RAM may return anything for the address being written, and every memory says its kind."""

import re
from contextlib import closing
from dataclasses import replace

import pytest
from amaranth import Mux

from hw.logic.pipeline import Ram, register_when
from hw.spec.cores import FAST
from hw.top import Coprocessor
from overlay.verilog import module_name, verilog
from overlay.wrapper import wrapped_verilog
from pynq_driver.cores import toy_core
from pynq_driver.engine.backends.model import ModelBus
from pynq_driver.engine.backends.rtl import RtlBus
from tests.core.bare import Bare
from tests.core.random_programs import RandomProgram


def test_every_memory_has_a_ram_style(rtl):
    memories = re.findall(r"(.*)\n +reg (?:\[\d+:0\] )?\S+ +\[\d+:0\];", verilog(FAST))
    assert len(memories) > 50
    assert all(re.search('ram_style = "(block|distributed)"', line) for line in memories)


@pytest.fixture
def spoilt_reads(monkeypatch):
    """A clocked read of the entry being written gives its complement."""
    write, read = Ram.write, Ram.read

    def noting(ram, address, data, enable):
        ram.written = address, enable
        write(ram, address, data, enable)

    def spoiling(ram, address, enable=1):
        bits = (ram._memory.depth - 1).bit_length()
        collides = ram.written[1] & (ram.written[0][:bits] == address[:bits])
        entry = read(ram, address, enable)
        return Mux(register_when(ram._m, collides, enable, "collided"), ~entry, entry)

    monkeypatch.setattr(Ram, "write", noting)
    monkeypatch.setattr(Ram, "read", spoiling)


@pytest.mark.full
def test_random_programs_never_use_a_spoilt_read(spoilt_reads):
    core = replace(toy_core(), contexts=3, peers=True)
    source = wrapped_verilog(Coprocessor(core), module_name(core))
    assert "collided" in source
    with closing(RtlBus(core, source=source)) as bus:
        rtl, model = Bare(bus, core), Bare(ModelBus(core), core)
        for seed in range(30):
            made = RandomProgram(core, seed, size=40)
            jobs = [made.job() for _ in range(made.draw.randint(1, made.code.shape.contexts))]
            expected = model.run(made.code, jobs)
            assert rtl.run(made.code, jobs, expected.cycles) == expected, f"seed {seed}"
            assert rtl.memory() == model.memory(), f"seed {seed}"

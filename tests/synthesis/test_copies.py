"""What the hardware tells synthesis survives Amaranth's export, and Yosys heeds it."""

import re

import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.pipeline import LOADS_PER_COPY, Spread, WideRam
from hw.logic.redundancy import Twinned, Voted
from overlay.report import synthesize
from overlay.wrapper import convert

WIDTH = 6 * LOADS_PER_COPY


class Steered(wiring.Component):
    """Without copies, its select and its read address would each have hundreds of loads."""

    select: In(1)
    write: In(3)
    address: In(2)
    data: In(WIDTH)
    result: Out(WIDTH)

    def elaborate(self, platform):
        m = Module()
        ram = WideRam(m, "ram", WIDTH, 4)
        ram.write(self.write[1:], self.data, self.write[0])
        select = Spread(m, self.select, WIDTH, "chosen")
        m.d.comb += self.result.eq(select.mux(self.data, ram.peek_next(self.address)))
        return m


def test_each_copy_is_marked_for_both_tools_and_each_memory_has_a_style():
    text = convert(Steered(), "steered")
    registers = re.findall(r'\(\* keep = "true" \*\)\s+reg ', text)
    assert len(registers) == text.count("(* keep *) always") == 6 + 4
    memories = re.findall(r"(.*)\n +reg \[\d+:0\] \S+ +\[\d+:0\];", text)
    assert [line.strip() for line in memories] == ['(* ram_style = "distributed" *)'] * 4


@pytest.mark.full
def test_the_copies_are_in_the_netlist():
    assert synthesize(convert(Steered(), "steered"), "steered").fan_out <= LOADS_PER_COPY


class Redundant(wiring.Component):
    """A register of each kind, with an enable and a reset."""

    enable: In(1)
    data: In(8)
    twinned: Out(8)
    voted: Out(8)
    mismatch: Out(1)

    def elaborate(self, platform):
        m = Module()
        twinned, voted = Twinned(m), Voted(m)
        with m.If(self.enable):
            twinned.d.sync += self.twinned.eq(self.data)
            voted.d.sync += self.voted.eq(self.data)
        m.d.comb += self.mismatch.eq(twinned.mismatch())
        return m


@pytest.mark.full
def test_twins_and_votes_are_in_the_netlist():
    assert synthesize(convert(Redundant(), "redundant"), "redundant").flip_flops == 5 * 8 + 1

"""The coprocessor's top module, with its data paths cut away.

The slave, the master, the control port, the engine and the wiring between them are the product's.
The windows, the checksums, the sequencer and the datapath are replaced by outputs that take any
value in any cycle, which allows all that any program, table or operand could make them do.
"""

from contextlib import ExitStack
from unittest import mock

from amaranth import Cat, Module, Mux, ResetSignal, Signal, Value

from hw.axi.master import Master
from hw.axi.slave import Slave
from hw.processor.checksums import Checksums
from hw.processor.control import ControlPort
from hw.processor.datapath import Datapath
from hw.processor.engine import Engine, _State
from hw.processor.sequencer import Sequencer
from hw.processor.windows import Windows
from hw.top import Coprocessor
from tests.proofs.prover import Proof

RESET_CYCLES = 6


class CutCoprocessor(Proof):
    def __init__(self, core):
        outputs = []

        def anything(component, platform):
            members = component.signature.flatten(component)
            outputs.extend(Value.cast(v) for _, member, v in members if member.flow.name == "Out")
            return Module()

        self.top = top = Coprocessor(core)
        with ExitStack() as cuts:
            for component in (Windows, Checksums, Sequencer, Datapath):
                cuts.enter_context(mock.patch.object(component, "elaborate", anything))
            super().__init__(top, outputs)
        self.slave, self.master = self.inside[Slave], self.inside[Master]
        self.control, self.engine = self.inside[ControlPort], self.inside[Engine]
        self.access, self.transfer = top.processor.access, top.processor.transfer
        self.orders = self.control.orders
        self._assume_long_resets()
        self._shared_lemmas()

    def state(self, *names):
        return Cat(self.engine.state[_State[name].value] for name in names).any()

    def guide_host(self, *writes):
        """Traces begin with these writes of a register and a word, and have no reset."""
        axi, sent = self.top.s_axi, Signal(range(len(writes) + 1))
        self.m.d.sync += sent.eq(sent + (axi.awready & (sent < len(writes))))
        self.guide("no reset", ~ResetSignal())
        for index, (offset, word) in enumerate(writes):
            shown = axi.awvalid & axi.wvalid & axi.wstrb.all() & ~axi.arvalid
            shown &= (axi.awaddr == offset) & (axi.wdata == word)
            self.guide(f"write {index}", shown, when=sent == index)

    def _assume_long_resets(self):
        """Pipeline registers have no reset, and need these cycles to empty."""
        held = Signal(RESET_CYCLES, reset_less=True)
        self.m.d.sync += held.eq(Mux(ResetSignal(), Cat(1, held), 0))
        self.assume("a reset is not cut short", ResetSignal(), when=held[0] & ~held[-1])

    def _shared_lemmas(self):
        master, transfer = self.master, self.transfer
        self.lemma("one state", ones(self.engine.state) == 1)
        self.lemma("busy", self.orders.busy | self.state("IDLE"))
        self.lemma("a burst is due only with more to copy", master.more, when=master.due)
        self.lemma("bursts are counted in unary", is_unary(master.unanswered))
        self.lemma("the master is busy", transfer.busy, when=master.more | master.unanswered[0])
        self.lemma(
            "the engine waits for the master",
            self.state("FETCHING", "FLUSHING", "DRAIN"),
            when=transfer.busy,
        )


def is_unary(value):
    return (value & (value + 1)) == 0


def ones(value):
    return sum(value)

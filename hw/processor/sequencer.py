"""Control flow."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw.logic.layouts import struct, view
from hw.logic.pipeline import register, register_when
from hw.processor.program_memory import InstructionWrite, ProgramMemory
from hw.spec import isa
from hw.spec.core import Core
from hw.spec.isa import Control, Op


def issue_signature(core: Core) -> wiring.Signature:
    """The bundle that one context starts in this cycle.

    The last lane reads operand a from context `peer`, which is its own but for PEER.
    """
    return wiring.Signature(
        {
            "valid": Out(1),
            "next_valid": Out(1),
            "context": Out(range(core.contexts)),
            "slots": Out(data.ArrayLayout(struct(isa.SLOT), isa.LANES)),
            "immediate": Out(isa.BUNDLE.widths["immediate"]),
            "turn": Out(isa.BUNDLE.widths["argument"]),
            "peer": Out(isa.PEER_IMMEDIATE.widths["flip"]),
            "jobs": Out(range(core.contexts + 1)),
        }
    )


def run_signature(core: Core) -> wiring.Signature:
    """The first bundle issues two cycles after `start`. `stopping` is the last cycle of STOP.

    Every bundle takes `contexts` cycles, but only the first `jobs` contexts are issued.
    """
    return wiring.Signature(
        {
            "start": Out(1),
            "halt": Out(1),
            "entry": Out(range(core.instructions)),
            "contexts": Out(range(core.contexts + 1)),
            "jobs": Out(range(core.contexts + 1)),
            "stopping": In(1),
        }
    )


class _Stack:
    """A shift register. Popping more than was pushed gives zero."""

    def __init__(self, m: Module, name: str, width: int) -> None:
        self._m = m
        self._entries = Signal(width * isa.STACK_DEPTH, reset_less=True, name=name)
        self.top = self._entries[:width]

    def push(self, value: Value) -> None:
        self._m.d.sync += self._entries.eq(Cat(value[: len(self.top)], self._entries))

    def pop(self) -> None:
        self._m.d.sync += self._entries.eq(self._entries[len(self.top) :])

    def clear(self) -> None:
        self._m.d.sync += self._entries.eq(0)


class Sequencer(wiring.Component):
    """Issues a bundle for one context each cycle.

    A bundle's control action is taken as it leaves the memory for the issue register, and
    chooses the very next read. So jumps, loops and calls leave no idle cycle.
    """

    def __init__(self, core: Core) -> None:
        self._core = core
        super().__init__(
            {
                "write": In(InstructionWrite),
                "run": In(run_signature(core)),
                "issue": Out(issue_signature(core)),
                "units_busy": In(1),
                "condition": In(1),
                "corrupt": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        run, issue = self.run, self.issue
        m.submodules.memory = memory = ProgramMemory(self._core)
        wiring.connect(m, wiring.flipped(self.write), memory.write)
        fetched, control = memory.bundle, memory.bundle.control
        fetching = Signal()
        waiting = Signal()
        stopped = Signal()
        longest = (1 << isa.BUNDLE.widths["delay"]) + self._core.contexts
        cycles_left = Signal(range(longest), reset_less=True)
        last_cycle = Signal()
        advance = fetching & last_cycle & ~(waiting & self.units_busy)
        fetched_address = register_when(m, memory.address, memory.advance, "fetched_address")
        following = (fetched_address + 1)[:-1]

        # Above each turn stands whether it is not the last.
        turns = _Stack(m, "turns", len(issue.turn) + 1)
        returns = _Stack(m, "returns", len(following))
        turn, goes_again = turns.top[:-1], turns.top[-1]
        m.d.comb += [
            memory.advance.eq(~fetching | last_cycle & ~(waiting & self.units_busy)),
            memory.parked.eq(~fetching & ~run.start),
            memory.condition.eq(self.condition),
            memory.again.eq(goes_again),
            memory.resume.eq(returns.top),
            memory.in_use.eq(fetching),
            self.corrupt.eq(memory.corrupt),
            issue.jobs.eq(run.jobs),
        ]
        for port, name, value in (
            (issue.slots, "slots", Cat(fetched.lane0, fetched.lane1)),
            (issue.immediate, "immediate", fetched.immediate),
            (issue.turn, "turn", turn),
        ):
            m.d.comb += port.eq(register_when(m, value, advance, name))
        m.d.comb += issue.peer.eq(self._peer(m, fetched, advance))

        last_context = Signal(reset_less=True)
        last_but_one = register(m, (run.jobs - 2)[: len(issue.context)], "last_but_one")
        one_context = register(m, run.contexts == 1, "one_context")
        goes_on = issue.valid & ~last_context
        m.d.comb += issue.next_valid.eq((advance | goes_on) & ~run.halt)
        m.d.sync += issue.valid.eq(issue.next_valid)
        with m.If(advance):
            m.d.sync += [
                last_context.eq(run.jobs == 1),
                issue.context.eq(0),
                cycles_left.eq(fetched.delay + run.contexts),
                last_cycle.eq(memory.no_delay & one_context),
                waiting.eq(control == Control.WAIT),
                stopped.eq(control == Control.STOP),
                fetching.eq(control != Control.STOP),
            ]
            with m.Switch(control):
                with m.Case(Control.CALL):
                    returns.push(following)
                with m.Case(Control.RETURN):
                    returns.pop()
                with m.Case(Control.LOOP):
                    turns.push(Cat(fetched.argument, memory.repeats))
                with m.Case(Control.AGAIN):
                    with m.If(goes_again):
                        m.d.sync += [turn.eq(turn - 1), goes_again.eq(turn != 1)]
                    with m.Else():
                        turns.pop()
        with m.Else():
            with m.If(goes_on):
                m.d.sync += [
                    issue.context.eq(issue.context + 1),
                    last_context.eq(issue.context == last_but_one),
                ]
            with m.If(~last_cycle):
                m.d.sync += [cycles_left.eq(cycles_left - 1), last_cycle.eq(cycles_left == 2)]

        m.d.comb += run.stopping.eq(stopped & last_cycle)
        with m.If(run.stopping):
            m.d.sync += stopped.eq(0)
        # A program starts as if by a RETURN.
        with m.If(~fetching):
            m.d.sync += returns.top.eq(run.entry)
        with m.If(run.start):
            m.d.sync += [fetching.eq(1), last_cycle.eq(1), waiting.eq(0)]
            turns.clear()
            returns.clear()
        with m.If(run.halt):
            m.d.sync += [fetching.eq(0), stopped.eq(0)]
        return m

    def _peer(self, m: Module, fetched: data.View, advance: Value) -> Value:
        context = self.issue.context
        if not self._core.peers:
            return context
        own = isa.PEER_IMMEDIATE.pack(keep=(1 << len(self.issue.peer)) - 1)
        is_peer = view(isa.SLOT, fetched.lane1).op == Op.PEER
        first = view(isa.PEER_IMMEDIATE, Mux(is_peer, fetched.immediate, own))
        rule = view(isa.PEER_IMMEDIATE, register_when(m, first.as_value(), advance, "rule"))
        following = (context + 1) & rule.keep ^ rule.flip
        return register(m, Mux(advance, first.flip, following), "peer")

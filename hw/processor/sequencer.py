"""Control flow."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw.logic.layouts import struct, view
from hw.logic.pipeline import register, register_when
from hw.logic.redundancy import Twinned
from hw.processor.program_memory import InstructionWrite, ProgramMemory
from hw.spec import isa
from hw.spec.core import Core
from hw.spec.isa import Control


def issue_signature(core: Core) -> wiring.Signature:
    """The bundle that one context starts in this cycle.

    The last lane reads operand a from context `peer`, which is its own but for PEER. The operands'
    addresses are registered beside the memories: from `next_slots` when a bundle `advances`, and
    from `next_context` and `next_peer`, which are zero while nothing is issued.
    """
    peer_bits = isa.PEER_IMMEDIATE.widths["flip"]
    slot = {name: isa.SLOT.widths[name] for name in ("op", "modulus")}
    slot["d"] = (core.registers - 1).bit_length()
    return wiring.Signature(
        {
            "valid": Out(1),
            "next_valid": Out(1),
            "advances": Out(1),
            "context": Out(range(core.contexts)),
            "next_context": Out(range(core.contexts)),
            "slots": Out(data.ArrayLayout(data.StructLayout(slot), isa.LANES)),
            "next_slots": Out(data.ArrayLayout(struct(isa.SLOT), isa.LANES)),
            "immediate": Out(isa.BUNDLE.widths["immediate"]),
            "turn": Out(isa.BUNDLE.widths["argument"]),
            "peer": Out(peer_bits),
            "next_peer": Out(peer_bits),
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

    def move(self, pushes: Value, value: Value) -> None:
        """Push the value, or else pop."""
        width = len(self.top)
        pushed, popped = Cat(value[:width], self._entries), self._entries[width:]
        self._m.d.sync += self._entries.eq(Mux(pushes, pushed, popped))

    def clear(self) -> None:
        self._m.d.sync += self._entries.eq(0)


class Sequencer(wiring.Component):
    """Issues a bundle for one context each cycle.

    A bundle's control action is taken as it leaves the memory for the issue register, and
    chooses the very next read. So jumps, loops and calls leave no idle cycle.

    Every register has a twin. `halt` writes them all, so that none differs afterwards.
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
        twinned = Twinned(m)
        run, issue = self.run, self.issue
        m.submodules.memory = memory = ProgramMemory(self._core)
        wiring.connect(m, wiring.flipped(self.write), memory.write)
        fetched = memory.bundle
        fetching, waiting, last_cycle, stopped = Signal(), Signal(), Signal(), Signal()
        next_fetching, next_waiting, next_last_cycle = Signal(), Signal(), Signal()
        for now, following in (
            (fetching, next_fetching),
            (waiting, next_waiting),
            (last_cycle, next_last_cycle),
        ):
            m.d.comb += following.eq(now)
            twinned.d.sync += now.eq(following)

        def advancing(name: str, also: Value | int = 0) -> Value:
            """Whether the next bundle is taken. That has many loads, so it is made thrice."""
            due = register(twinned, next_fetching & next_last_cycle | also, f"{name}_due")
            return due & ~(register(twinned, next_waiting, f"{name}_waits") & self.units_busy)

        advance = advancing("control")
        m.d.comb += [
            issue.advances.eq(advancing("operands")),
            memory.advance.eq(~fetching | last_cycle & ~(waiting & self.units_busy)),
            memory.parked.eq(~fetching & ~run.start),
            memory.condition.eq(self.condition),
            memory.in_use.eq(fetching),
        ]
        turn = self._follow(twinned, memory, advance, fetching)
        self._issue(twinned, memory, turn, advancing("issue", run.halt))

        longest = (1 << isa.BUNDLE.widths["delay"]) + self._core.contexts
        cycles_left = Signal(range(longest), reset_less=True)
        one_context = register(twinned, run.contexts == 1, "one_context")
        with m.If(advance):
            twinned.d.sync += [
                cycles_left.eq(fetched.delay + run.contexts),
                stopped.eq(memory.does(Control.STOP)),
            ]
            m.d.comb += [
                next_last_cycle.eq(memory.no_delay & one_context),
                next_waiting.eq(memory.does(Control.WAIT)),
                next_fetching.eq(~memory.does(Control.STOP)),
            ]
        with m.Elif(~last_cycle):
            twinned.d.sync += cycles_left.eq(cycles_left - 1)
            m.d.comb += next_last_cycle.eq(cycles_left == 2)

        m.d.comb += run.stopping.eq(stopped & last_cycle)
        with m.If(run.stopping):
            twinned.d.sync += stopped.eq(0)
        with m.If(run.start | run.halt):
            m.d.comb += [next_fetching.eq(~run.halt), next_last_cycle.eq(1), next_waiting.eq(0)]
        with m.If(run.halt):
            twinned.d.sync += [stopped.eq(0), cycles_left.eq(0)]
        m.d.sync += self.corrupt.eq(memory.corrupt | twinned.mismatch())
        return m

    def _follow(self, m: Module, memory: ProgramMemory, advance: Value, fetching: Value) -> Value:
        """Keep the stacks of loops and calls, and give the innermost loop's turn."""
        run, fetched = self.run, memory.bundle
        fetched_address = register_when(m, memory.address, memory.advance, "fetched_address")
        following = (fetched_address + 1)[:-1]
        # Above each turn stands whether it is not the last.
        turns = _Stack(m, "turns", len(self.issue.turn) + 1)
        returns = _Stack(m, "returns", len(following))
        turn, goes_again = turns.top[:-1], turns.top[-1]
        m.d.comb += [memory.again.eq(goes_again), memory.resume.eq(returns.top)]
        calls, opens, again = map(memory.does, (Control.CALL, Control.LOOP, Control.AGAIN))
        # A program starts as if by a RETURN, so its entry is pushed until then.
        with m.If(advance & (calls | memory.does(Control.RETURN)) | ~fetching):
            returns.move(calls | ~fetching, Mux(fetching, following, run.entry))
        with m.If(advance & (opens | again & ~goes_again)):
            turns.move(opens, Cat(fetched.argument, memory.repeats))
        with m.If(advance & again & goes_again):
            m.d.sync += [turn.eq(turn - 1), goes_again.eq(turn != 1)]
        with m.If(run.start | run.halt):
            turns.clear()
        # A cycle later, so that each stack has a clear of its own.
        with m.If(run.start | register(m, run.halt, "halted")):
            returns.clear()
        return turn

    def _issue(self, m: Module, memory: ProgramMemory, turn: Value, takes: Value) -> None:
        """Hold the bundle that `takes` brings, and step through its contexts."""
        run, issue, fetched = self.run, self.issue, memory.bundle
        last_context = Signal(reset_less=True)
        last_but_one = register(m, (run.jobs - 2)[: len(issue.context)], "last_but_one")
        goes_on = issue.valid & ~last_context
        m.d.comb += [
            issue.jobs.eq(run.jobs),
            issue.next_valid.eq((issue.advances | goes_on) & ~run.halt),
            issue.next_context.eq(Mux(goes_on, issue.context + 1, 0)),
            issue.next_slots.eq(Cat(fetched.lane0, fetched.lane1)),
        ]
        m.d.sync += issue.valid.eq(issue.next_valid)
        with m.If(takes):
            m.d.sync += [last_context.eq(run.jobs == 1), issue.context.eq(0)]
        with m.Elif(goes_on):
            m.d.sync += [
                issue.context.eq(issue.next_context),
                last_context.eq(issue.context == last_but_one),
            ]

        slots = Cat(
            issue.next_slots[lane][name][: field.width]
            for lane in range(isa.LANES)
            for name, field in issue.slots[lane].shape()
        )
        for port, name, value in (
            (issue.slots, "slots", slots),
            (issue.immediate, "immediate", fetched.immediate),
            (issue.turn, "turn", turn),
        ):
            m.d.comb += port.eq(register_when(m, value, takes, name))

        if not self._core.peers:
            m.d.comb += [issue.next_peer.eq(issue.next_context), issue.peer.eq(issue.context)]
            return
        own = isa.PEER_IMMEDIATE.pack(keep=(1 << len(issue.peer)) - 1)
        first = view(isa.PEER_IMMEDIATE, Mux(memory.is_peer, fetched.immediate, own))
        rule = view(isa.PEER_IMMEDIATE, register_when(m, first.as_value(), takes, "rule"))
        following = Mux(goes_on, issue.next_context & rule.keep ^ rule.flip, 0)
        m.d.comb += [
            issue.next_peer.eq(following | Mux(issue.advances, first.flip, 0)),
            issue.peer.eq(register(m, issue.next_peer, "peer")),
        ]

"""Program memory and control flow."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hw.logic.layouts import struct, view
from hw.logic.pipeline import Ram
from hw.spec import isa, registers
from hw.spec.core import Core
from hw.spec.isa import Control

InstructionWrite = wiring.Signature(
    {"valid": Out(1), "index": Out(struct(registers.INSTRUCTIONS_INDEX)), "data": Out(32)}
)


def issue_signature(core: Core) -> wiring.Signature:
    """The bundle that one context starts in this cycle."""
    return wiring.Signature(
        {
            "valid": Out(1),
            "context": Out(range(core.contexts)),
            "slots": Out(data.ArrayLayout(struct(isa.SLOT), isa.LANES)),
            "immediate": Out(isa.BUNDLE.widths["immediate"]),
            "turn": Out(isa.BUNDLE.widths["argument"]),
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
        self._entries = Signal(width * isa.STACK_DEPTH, name=name)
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
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        run, issue = self.run, self.issue
        next_address = Signal.like(run.entry)
        fetched_address = Signal.like(run.entry)
        following = (fetched_address + 1)[:-1]
        fetching = Signal()
        waiting = Signal()
        stopped = Signal()
        cycles_left = Signal(range((1 << isa.BUNDLE.widths["delay"]) + self._core.contexts))
        last_cycle = Signal()
        advance = fetching & last_cycle & ~(waiting & self.units_busy)

        fetched = view(isa.BUNDLE, self._memory(m, next_address, advance | run.start))
        with m.If(advance | run.start):
            m.d.sync += fetched_address.eq(next_address)

        turns = _Stack(m, "turns", len(issue.turn))
        returns = _Stack(m, "returns", len(following))
        control, goes_again = fetched.control, turns.top != 0
        jumps = (
            control.matches(Control.JUMP, Control.CALL)
            | (control == Control.BRANCH) & self.condition
            | (control == Control.AGAIN) & goes_again
        )
        onward = Mux(control == Control.RETURN, returns.top, following)
        m.d.comb += next_address.eq(Mux(run.start, run.entry, Mux(jumps, fetched.argument, onward)))

        with m.If(advance):
            m.d.sync += [
                issue.valid.eq(1),
                issue.context.eq(0),
                issue.slots.eq(Cat(fetched.lane0, fetched.lane1)),
                issue.immediate.eq(fetched.immediate),
                issue.turn.eq(turns.top),
                cycles_left.eq(fetched.delay + run.contexts),
                last_cycle.eq((fetched.delay == 0) & (run.contexts == 1)),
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
                    turns.push(fetched.argument)
                with m.Case(Control.AGAIN):
                    with m.If(goes_again):
                        m.d.sync += turns.top.eq(turns.top - 1)
                    with m.Else():
                        turns.pop()
        with m.Else():
            with m.If(issue.valid & (issue.context + 1 < run.jobs)):
                m.d.sync += issue.context.eq(issue.context + 1)
            with m.Else():
                m.d.sync += issue.valid.eq(0)
            with m.If(~last_cycle):
                m.d.sync += [cycles_left.eq(cycles_left - 1), last_cycle.eq(cycles_left == 2)]

        m.d.comb += run.stopping.eq(stopped & last_cycle)
        with m.If(run.stopping):
            m.d.sync += stopped.eq(0)
        with m.If(run.start):
            m.d.sync += [fetching.eq(1), last_cycle.eq(1), waiting.eq(0)]
            turns.clear()
            returns.clear()
        with m.If(run.halt):
            m.d.sync += [fetching.eq(0), stopped.eq(0), issue.valid.eq(0)]
        return m

    def _memory(self, m: Module, address: Value, enable: Value) -> Value:
        write, words = self.write, []
        for word in range(-(-isa.BUNDLE.width // 32)):
            ram = Ram(m, f"word_{word}", 32, self._core.instructions)
            ram.write(write.index.address, write.data, write.valid & (write.index.word == word))
            words.append(ram.read(address, enable))
        return Cat(words)

"""Proofs by k-induction: Yosys turns a design and its properties into SMT-LIB, and Z3 solves."""

import inspect
import re
import sys
import types
from collections import defaultdict
from contextlib import contextmanager
from unittest import mock

import z3
from amaranth import Module, Mux, Signal
from amaranth.back import rtlil
from amaranth.hdl import Fragment

from overlay.tools import run_tool

_SCRIPT = """
read_rtlil design.il
hierarchy -top top; proc; flatten; opt -fast -keepdc; dffunmap
write_smt2 design.smt2
"""
_DEFINITION = r"\|(top[^|]*)\| \((?:\|top_s\||\(state .*?\))\)"


def elaborate(component):
    """Its fragment, and by each part's class the local variables that built that part."""
    inside = defaultdict(types.SimpleNamespace)

    def note(frame, event, _):
        if event == "return" and frame.f_globals["__name__"].startswith("hw."):
            vars(inside[type(frame.f_locals.get("self"))]).update(frame.f_locals)

    before = sys.getprofile()
    sys.setprofile(note)
    try:
        return Fragment.get(component, None), inside
    finally:
        sys.setprofile(before)


class Proof:
    """A design, with what is claimed of it. Every input is free in every cycle, the reset too."""

    def __init__(self, component, free=()):
        self.m = Module()
        self.m.submodules.design, self.inside = elaborate(component)
        members = component.signature.flatten(component)
        self._free = [value for _, member, value in members if member.flow.name == "In"]
        self._free += free
        self._conditions = {}
        self._claims, self._lemmas, self._assumptions, self._covers = [], [], [], []
        self._guides = []

    def claim(self, name, holds, when=1):
        """Part of what is to be shown."""
        self._add(self._claims, name, Mux(when, holds, 1))

    def lemma(self, name, holds, when=1):
        """Proven as a claim is, and there only to make the induction go through."""
        self._add(self._lemmas, name, Mux(when, holds, 1))

    def assume(self, name, holds, when=1):
        self._add(self._assumptions, name, Mux(when, holds, 1))

    def cover(self, name, happens):
        """Something that must be able to happen under the assumptions."""
        self._add(self._covers, name, happens)

    def guide(self, name, holds, when=1):
        """Narrows the search for traces. No proof relies on it."""
        self._add(self._guides, name, Mux(when, holds, 1))

    def _add(self, kind, name, condition):
        assert len(condition) == 1 and name not in self._conditions, name
        kind.append(name)
        self._conditions[name] = signal = Signal(name="is_" + re.sub(r"\W", "_", name))
        self.m.d.comb += signal.eq(condition)

    def convert(self, directory):
        """Have Yosys turn it all into a transition system, in SMT-LIB."""
        ports = [*self._free, *self._conditions.values()]
        (directory / "design.il").write_text(rtlil.convert(self.m, ports=ports))
        # The system's, since the WebAssembly build that `report` uses takes a minute to start.
        run_tool("Yosys", ["yosys", "-q", "-p", _SCRIPT], directory)
        self._system = (directory / "design.smt2").read_text()
        return self

    def unproven(self, depth):
        """The claims and lemmas that induction over `depth` cycles does not prove."""
        checks = self._claims + self._lemmas
        start, step = self._unroll(depth, True), self._unroll(depth + 1, False)
        step += [self._at(name, cycle) for name in checks for cycle in range(depth)]

        def fails(*names):
            early = [self._at(name, cycle) for name in names for cycle in range(depth)]
            late = [self._at(name, depth) for name in names]
            return _possible(*step, z3.Not(z3.And(late))) or _possible(
                *start, z3.Not(z3.And(early))
            )

        return list(filter(fails, checks)) if fails(*checks) else []

    def refuted(self, claim, cycles):
        """Whether a trace from power-up breaks a claim."""
        assert claim in self._claims
        held = z3.And([self._at(claim, cycle) for cycle in range(cycles)])
        return _possible(*self._guided(cycles), z3.Not(held))

    def unreached(self, cycles):
        """The covers that no trace from power-up meets."""
        trace = self._guided(cycles)
        return [
            name
            for name in self._covers
            if not _possible(*trace, z3.Or([self._at(name, cycle) for cycle in range(cycles)]))
        ]

    def _guided(self, cycles):
        guides = [self._at(name, cycle) for name in self._guides for cycle in range(cycles)]
        return self._unroll(cycles, True) + guides

    def _at(self, name, cycle):
        return z3.Bool(f"{name}@{cycle}")

    def _unroll(self, cycles, from_power_up):
        """Yosys gives functions of a state. As constants of each cycle, they are plain bits."""
        text = re.sub(r";.*|\(declare-sort.*|\(de\S* \|top_(is|h)\|.*", "", self._system)
        script = []
        for cycle in reversed(range(cycles)):
            now = re.sub(_DEFINITION, rf"|\1@{cycle}| ()", text)
            now = re.sub(r"\(\|(top[^|]*)\| state\)", rf"|\1@{cycle}|", now)
            now = re.sub(r"\(\|(top[^|]*)\| next_state\)", rf"|\1@{cycle + 1}|", now)
            last = cycle == cycles - 1
            script.append(now[: now.index("(define-fun |top_t@")] if last else now)
            script += [] if last else [f"(assert |top_t@{cycle}|)"]
            for name, signal in self._conditions.items():
                script.append(f"(declare-const |{name}@{cycle}| Bool)")
                script.append(f"(assert (= |{name}@{cycle}| |top_n {signal.name}@{cycle}|))")
            script += [f"(assert |{name}@{cycle}|)" for name in self._assumptions]
        if from_power_up:
            script.append("(assert |top_i@0|)")
        return list(z3.parse_smt2_string("\n".join(script)))


def _possible(*facts):
    solver = z3.Then("simplify", "bit-blast", "sat").solver()
    solver.add(*facts)
    answer = solver.check()
    assert answer != z3.unknown, solver.reason_unknown()
    return answer == z3.sat


@contextmanager
def mutated(component, old, new):
    """A component's class, with one piece of its source replaced."""
    original = inspect.getmodule(component)
    source = inspect.getsource(original)
    assert source.count(old) == 1, f"{old!r} is not once in {original.__name__}"
    copy = types.ModuleType(original.__name__)
    exec(source.replace(old, new), vars(copy))
    methods = vars(getattr(copy, component.__name__))
    changed = {name: f for name, f in methods.items() if inspect.isfunction(f) and name[:2] != "__"}
    with mock.patch.multiple(component, **changed):
        yield

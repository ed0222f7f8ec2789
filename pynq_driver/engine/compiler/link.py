"""Joins compiled fragments into programs that each fit the core, to be run one after another.

Nothing is scheduled here, so the time that linking takes is linear in the number of fragments.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from hw.spec.core import Core
from hw.spec.isa import Bundle, Control
from hw.spec.jobs import RunShape
from pynq_driver.engine.compiler.program import CompiledProgram, Segment
from pynq_driver.errors import InvalidProgram

_STOP = Bundle(control=Control.STOP)
_SHORTEST_CALLED = 3
_JUMPS = frozenset(control for control in Control if control.takes_address)
_Loads = dict[int, int]


@dataclass(frozen=True, eq=False)
class Fragment:
    """A program on one modulus that leaves nothing in flight, and the cycles that it takes."""

    program: CompiledProgram
    cycles: int


@dataclass(frozen=True)
class Piece:
    """A part of a long program that fits the core by itself."""

    program: CompiledProgram
    cycles: int
    """What its instructions are expected to take."""


def link(fragments: Iterable[Fragment], core: Core, shape: RunShape, call: bool) -> Iterator[Piece]:
    """The first piece takes the shape's inputs, and the last gives its outputs.

    Between pieces, all values stay in the core's registers. With `call`, a piece holds each
    fragment once, as a subroutine; otherwise every use is a copy.
    """
    piece = _Assembly(core, call)
    for fragment in fragments:
        if piece.main and not piece.has_room(fragment):
            yield piece.finish(replace(shape, outputs=0))
            piece, shape = _Assembly(core, call), replace(shape, inputs=0)
        if not piece.main:
            check_room(fragment, core)
        piece.add(fragment)
    yield piece.finish(shape)


def check_room(fragment: Fragment, core: Core) -> None:
    """A piece holds at least one fragment, a call to it and a STOP."""
    bundles, entries = len(fragment.program.bundles) + 2, _entries(fragment.program.segments)
    if bundles > core.instructions or entries > core.table_entries:
        raise InvalidProgram(
            f"one step needs {bundles} instructions and {entries} table entries; "
            f"the {core.name} core holds {core.instructions} and {core.table_entries}"
        )


def _entries(segments: Iterable[Segment]) -> int:
    return sum(len(segment.values) for segment in segments)


@lru_cache(maxsize=1024)
def ending_in(program: CompiledProgram, control: Control) -> tuple[Bundle, ...]:
    """Give a program's bundles, with another control action in the last."""
    return (*program.bundles[:-1], replace(program.bundles[-1], control=control))


def placed(bundles: Iterable[Bundle], origin: int) -> list[Bundle]:
    """Give bundles with their jumps moved to an origin."""
    return [
        replace(bundle, argument=bundle.argument + origin) if bundle.control in _JUMPS else bundle
        for bundle in bundles
    ]


class _Assembly:
    """One piece: its subroutines, then its main line."""

    def __init__(self, core: Core, call: bool) -> None:
        self._core, self._call = core, call
        self.main: list[Fragment] = []
        self._called: dict[Fragment, bool] = {}
        self._segments: dict[Segment, int] = {}
        self._instructions = 1

    def _is_called(self, fragment: Fragment) -> bool:
        return self._call and len(fragment.program.bundles) >= _SHORTEST_CALLED

    def _growth(self, fragment: Fragment) -> int:
        if self._called.get(fragment):
            return 1
        return len(fragment.program.bundles) + self._is_called(fragment)

    def has_room(self, fragment: Fragment) -> bool:
        core = self._core
        return self._instructions + self._growth(fragment) <= core.instructions and (
            fragment in self._called
            or _entries({*self._segments, *fragment.program.segments}) <= core.table_entries
        )

    def add(self, fragment: Fragment) -> None:
        self._instructions += self._growth(fragment)
        self.main.append(fragment)
        if fragment not in self._called:
            self._called[fragment] = self._is_called(fragment)
            for segment in fragment.program.segments:
                self._segments.setdefault(segment, len(self._segments))

    def finish(self, shape: RunShape) -> Piece:
        bundles: list[Bundle] = []
        segment_of: _Loads = {}
        loads = {fragment: self._loads(fragment.program) for fragment in self._called}

        def place(code: Iterable[Bundle], its_loads: _Loads) -> None:
            origin = len(bundles)
            segment_of.update({origin + address: each for address, each in its_loads.items()})
            bundles.extend(placed(code, origin))

        calls: dict[Fragment, tuple[Bundle, int | None]] = {}
        for fragment in filter(self._called.get, self._called):
            first, origin = fragment.program.bundles[0], len(bundles)
            place(ending_in(fragment.program, Control.RETURN), loads[fragment])
            # The call itself carries the first bundle if it can, and then costs no cycle.
            if first.control is Control.NEXT:
                call = replace(first, control=Control.CALL, argument=origin + 1)
                calls[fragment] = call, loads[fragment].get(0)
            else:
                calls[fragment] = Bundle(control=Control.CALL, argument=origin), None

        entry = len(bundles)
        for fragment in self.main:
            if fragment in calls:
                call, segment = calls[fragment]
                if segment is not None:
                    segment_of[len(bundles)] = segment
                bundles.append(call)
            else:
                place(ending_in(fragment.program, Control.NEXT), loads[fragment])
        moduli = next((each.program.moduli for each in self._called if each.program.moduli), ())
        program = CompiledProgram(
            replace(shape, entry=entry), (*bundles, _STOP), moduli, (*self._segments,), segment_of
        )
        return Piece(program, 1 + sum(fragment.cycles for fragment in self.main))

    def _loads(self, program: CompiledProgram) -> _Loads:
        """For each of its bundles with a LOAD, the segment's index in this piece."""
        indices = [self._segments[segment] for segment in program.segments]
        return {address: indices[index] for address, index in program.segment_of.items()}

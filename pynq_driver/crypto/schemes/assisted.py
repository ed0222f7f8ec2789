"""What the host does for a core that cannot run a whole formula.

The formula is cut at its point multiplication. The core multiplies, by its paper's own program if
it has one, and the host evaluates the same equations before and after that.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from hw.spec.core import Core
from hw.spec.unit import Modulus
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.formulas import routines
from pynq_driver.crypto.formulas.faults import Fault, fault_error, point_of
from pynq_driver.crypto.formulas.formula import OnCurve
from pynq_driver.crypto.formulas.group import Group
from pynq_driver.crypto.formulas.ladder import has_regular_order
from pynq_driver.crypto.formulas.points import Affine, Projective
from pynq_driver.engine.compiler.cache import compile_routine
from pynq_driver.engine.compiler.evaluate import BLINDED_INVERSION, evaluate
from pynq_driver.engine.compiler.graph import Kind, nodes
from pynq_driver.engine.compiler.language import Element, Field, Word, graph_of, trace
from pynq_driver.engine.compiler.moduli import setups_for
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor import Outcome, Supervisor
from pynq_driver.engine.supervisor.jobs import pack_result, unpack_values
from pynq_driver.errors import InvalidArgument, InvalidProgram

ORDER_ARITHMETIC = "arithmetic modulo the order"
POINT_CHECKS = "point checks"
POINT_ADDITION = "point addition"
_ARITHMETIC = (Kind.ADD, Kind.SUB, Kind.MUL, Kind.INVERT)


class Multiplication(NamedTuple):
    """A core's own programs for multiplying points. None stands for infinity."""

    multiply: Callable[[Supervisor, Curve, int, Point], Point | None]
    combine: Callable[[Supervisor, Curve, int, Point, int, Point], Point | None] | None
    """The sum of two multiples, if the core has a program for that."""


def needs_host(routine: Routine, core: Core) -> bool:
    """Whether the host must help. Raises InvalidProgram if even that is not enough."""
    curve = _formula(routine).curve
    setups_for(core, Modulus(curve.p, curve.p.bit_length()))
    if core.scalar_method and _halves(routine).before:
        return True
    try:
        compile_routine(routine, core, 1)
    except InvalidProgram:
        if core.scalar_method is None:
            compile_routine(routines.bare_multiple(curve), core, 1)
        return True
    return False


def run_assisted(
    own: Multiplication | None, supervisor: Supervisor, routine: Routine, job: bytes
) -> bytes:
    """Give the result that the whole routine would, with only its multiplication on the core."""
    outcome = _outcome(own, supervisor, routine, unpack_values(job, routine.words))
    return pack_result(outcome, routine.words)


def _outcome(
    own: Multiplication | None, supervisor: Supervisor, routine: Routine, inputs: tuple[int, ...]
) -> Outcome:
    core, halves = supervisor.core, _halves(routine)
    assert core and supervisor.coprocessor
    if routine.private and not supervisor.routes.allow_variable_time:
        supervisor.routes.check_constant_time()
        raise InvalidArgument(
            f"the {core.name} core cannot run all of {routine.name} on this curve, and the host's "
            "part would take a time that depends on the key; allow_variable_time "
            "(--allow-variable-time) overrides this"
        )
    with supervisor.call() as tally:
        if halves.before:
            tally.in_software |= {POINT_CHECKS}
            faults, terms = evaluate(halves.before, inputs, BLINDED_INVERSION)
            if faults:
                return Outcome(faults, (0,) * routine.outputs)
            # A paper's programs need not run in secret mode, which would wipe by itself.
            supervisor.coprocessor.holds_secret |= routine.secret and bool(core.scalar_method)
            found = _OnCore(supervisor, _formula(routine).curve, own).sum_of_multiples(terms)
            inputs += (*found, 1) if found else (0, 1, 0)
        tally.in_software |= halves.host_work
        return Outcome(*evaluate(halves.after, inputs, BLINDED_INVERSION))


def _formula(routine: Routine) -> OnCurve:
    assert isinstance(routine.formula, OnCurve)
    return routine.formula


class _Halves(NamedTuple):
    before: Routine | None
    """From the inputs to k, x and y of each multiple that is to be summed. None if it has none."""
    after: Routine
    """From the inputs, and then X, Y and Z of that sum, to the outputs."""
    host_work: frozenset[str]


class _MultiplicationReached(Exception):
    """Ends the tracing of a formula where it asks for its multiplication."""


class _InterceptingGroup(Group):
    """Gives a formula the `answer` to its multiplication or, without one, stops it there."""

    def __init__(self, curve: Curve, answer: Sequence[Word] = ()) -> None:
        super().__init__(curve)
        self._answer = answer

    def generator_multiple(self, k: Element) -> Projective:
        return self._sum((k.residue(), self._generator()))

    def multiple(self, k: Word, bits: int, point: Affine) -> Projective:
        return self._sum((k, point))

    def double_multiple(self, of_generator: Element, of_key: Element, key: Affine) -> Projective:
        return self._sum((of_generator.residue(), self._generator()), (of_key.residue(), key))

    def _generator(self) -> Affine:
        return Affine(*map(Field(self.curve.p), self.curve.generator))

    def _sum(self, *terms: tuple[Word, Affine]) -> Projective:
        if not self._answer:
            raise _MultiplicationReached(
                *(word for k, (x, y) in terms for word in (k, x.residue(), y.residue()))
            )
        return Projective(*map(Field(self.curve.p), self._answer))


@lru_cache(maxsize=64)
def _halves(routine: Routine) -> _Halves:
    equations, curve, count = _formula(routine).equations, _formula(routine).curve, routine.inputs

    def before(*words: Word) -> Sequence[Word]:
        try:
            equations(_InterceptingGroup(curve), *words)
        except _MultiplicationReached as reached:
            return reached.args
        return ()

    def after(*words: Word) -> Sequence[Word]:
        return equations(_InterceptingGroup(curve, words[count:]), *words[:count])

    def traced(half: object, inputs: int) -> Routine:
        assert callable(half)
        return trace(half, name=routine.name, inputs=inputs, bits=routine.bits, secret=True)

    first = traced(before, count)
    second = traced(after, count + (len(Projective._fields) if first.outputs else 0))
    steps = nodes(graph_of(second).body)
    if any(step.kind in _ARITHMETIC and step.modulus == curve.order for step in steps):
        work = {ORDER_ARITHMETIC}
    else:
        work = set() if first.outputs else {POINT_ADDITION}
    return _Halves(first if first.outputs else None, second, frozenset(work))


class _OnCore:
    """Point multiplication on a core that can do no more than that. None stands for infinity."""

    def __init__(self, supervisor: Supervisor, curve: Curve, own: Multiplication | None) -> None:
        self._supervisor, self._curve, self._own = supervisor, curve, own

    def sum_of_multiples(self, terms: Sequence[int]) -> Point | None:
        """k * (x, y), for one k, x and y, or summed over two."""
        k, point, rest = terms[0], (terms[1], terms[2]), terms[3:]
        if not rest:
            return self._multiple(k, point)
        other = rest[0], (rest[1], rest[2])
        if self._own and (combine := self._own.combine):
            return self._checked(combine(self._supervisor, self._curve, k, point, *other))
        first, second = self._multiple(k, point), self._multiple(*other)
        if first is None or second is None:
            return first or second
        addition = routines.add_points(self._curve)
        return point_of(*self._supervisor.run(addition, *first, *second))

    def _multiple(self, k: int, point: Point) -> Point | None:
        curve, n, supervisor = self._curve, self._curve.order, self._supervisor
        if curve.cofactor == 1 and k >= n:
            supervisor.tally.in_software |= {ORDER_ARITHMETIC}
            k %= n
        if self._own:
            return self._checked(self._own.multiply(supervisor, curve, k, point))
        routine = routines.bare_multiple(curve)
        if not has_regular_order(curve):
            return self._checked(point_of(*supervisor.run(routine, k, *point)))
        # As in `formulas.ladder`: the core doubles in place of the ladder's exceptions.
        supervisor.tally.in_software |= {ORDER_ARITHMETIC}
        low = ((2 if k in (0, 1, n - 1, n - 2) else k) - (1 << n.bit_length())) % n
        found = self._checked(point_of(*supervisor.run(routine, low, *point)))
        if found is None:
            raise fault_error(Fault.CORRUPT)
        exceptions = {0: None, 1: point, n - 1: curve.negate(point), n - 2: curve.negate(found)}
        return exceptions.get(k, found)

    def _checked(self, point: Point | None) -> Point | None:
        if point is not None and not self._curve.contains(point):
            raise fault_error(Fault.CORRUPT)
        return point

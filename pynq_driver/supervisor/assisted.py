"""A protocol step that does not fit the core: kP stays on the core, and the host does the rest.

Each step here gives the outcome of the routine of the same name.
"""

from __future__ import annotations

import secrets
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING

from hw.spec.core import Core
from hw.spec.unit import Modulus
from pynq_driver import programs
from pynq_driver.compiler.compile import compile_routine
from pynq_driver.compiler.evaluate import evaluate
from pynq_driver.compiler.lower import setups_for
from pynq_driver.compiler.routine import Routine
from pynq_driver.cores import PAPERS
from pynq_driver.curves import Curve
from pynq_driver.curves.checks import Point
from pynq_driver.errors import InvalidProgram
from pynq_driver.programs import Fault
from pynq_driver.programs.ladder import has_regular_order
from pynq_driver.supervisor.base import Outcome

if TYPE_CHECKING:
    from pynq_driver.supervisor.hardware import HardwareSupervisor

ORDER_ARITHMETIC = "arithmetic modulo the order"
POINT_CHECKS = "point checks"
POINT_ADDITION = "point addition"
_WITHOUT_KP = ("add_points", "check_nonce", "fold_scalar", "mix_secrets")


@lru_cache(maxsize=256)
def needs_host(routine: Routine, core: Core) -> bool:
    """Whether the host must help. Raises InvalidProgram if even that is not enough."""
    curve = routine.curve
    if curve is None:
        compile_routine(routine, core, 1)
        return False
    if core.scalar_method not in (None, *PAPERS):
        raise InvalidProgram(
            f"scalar_method is {core.scalar_method!r}: choose None, or from {', '.join(PAPERS)}"
        )
    setups_for(core, Modulus(curve.p, curve.p.bit_length()))
    if core.scalar_method is None or routine.name in _WITHOUT_KP:
        try:
            compile_routine(routine, core, 1)
        except InvalidProgram:
            if core.scalar_method is None:
                compile_routine(programs.bare_multiple(curve), core, 1)
        else:
            return False
    return True


def run_assisted(supervisor: HardwareSupervisor, routine: Routine, *inputs: int) -> Outcome:
    step: Callable[..., tuple[int, ...]] = getattr(_Steps(supervisor, routine), routine.name)
    try:
        return Outcome(0, step(*inputs))
    except _Faulted as faulted:
        return Outcome(faulted.args[0], (0,) * routine.outputs)


class _Faulted(Exception):
    pass


class _Steps:
    def __init__(self, supervisor: HardwareSupervisor, routine: Routine) -> None:
        self._supervisor, self._routine = supervisor, routine
        self._curve: Curve = routine.curve
        self._note = supervisor.tally.in_software.add
        method = supervisor.core.scalar_method
        self._paper = import_module(f"pynq_driver.papers.{method}") if method else None

    def public_point(self, d: int) -> Point:
        return self._finite(self._multiple(d, self._curve.generator))

    def multiply(self, k: int, x: int, y: int) -> Point:
        return self._finite(self._multiple(k, self._input(x, y)))

    def exchange(self, d: int, x: int, y: int) -> tuple[int]:
        return self.multiply(d, x, y)[:1]

    def sign(self, d: int, k: int, z: int) -> tuple[int, int]:
        self._note(ORDER_ARITHMETIC)
        n = self._curve.order
        r = self.public_point(k % n)[0] % n
        # The host's inversion takes a time that depends on its operand, so hide the nonce in it.
        blind = 1 + secrets.randbelow(n - 1)
        if self._curve.sm2:
            r = (r + z) % n
            s = pow((1 + d) * blind, -1, n) * (blind * k - blind * r % n * d) % n
        else:
            s = pow(k * blind, -1, n) * (blind * z + blind * r % n * d) % n
        if not (r and s) or (self._curve.sm2 and r + k == n):
            raise _Faulted(Fault.ZERO_SIGNATURE)
        return r, s

    def verify(self, x: int, y: int, r: int, s: int, z: int) -> tuple[int]:
        self._note(ORDER_ARITHMETIC)
        curve, n, key = self._curve, self._curve.order, self._input(x, y)
        if not (0 < r < n and 0 < s < n) or (curve.sm2 and r + s == n):
            raise _Faulted(Fault.BAD_SIGNATURE)
        if curve.sm2:
            terms, expected = (s, curve.generator, (r + s) % n, key), (r - z) % n
        else:
            w = pow(s, -1, n)
            terms, expected = (z * w % n, curve.generator, r * w % n, key), r
        if combine := getattr(self._paper, "combine", None):
            point = self._checked(combine(self._supervisor, curve, *terms))
        else:
            point = self._sum(self._multiple(*terms[:2]), self._multiple(*terms[2:]))
        if point is None or point[0] % n != expected:
            raise _Faulted(Fault.BAD_SIGNATURE)
        return (r,)

    def _modulo_order(self, *inputs: int) -> tuple[int, ...]:
        return self._on_the_host(ORDER_ARITHMETIC, inputs)

    check_nonce = fold_scalar = mix_secrets = _modulo_order

    def add_points(self, *coordinates: int) -> tuple[int, ...]:
        return self._on_the_host(POINT_ADDITION, coordinates)

    def _on_the_host(self, part: str, inputs: tuple[int, ...]) -> tuple[int, ...]:
        self._note(part)
        faults, values = evaluate(self._routine, inputs)
        if faults:
            raise _Faulted(faults)
        return values

    def _sum(self, first: Point | None, second: Point | None) -> Point | None:
        if first is None or second is None:
            return first or second
        return self._point(self._supervisor.run(programs.add_points(self._curve), *first, *second))

    def _multiple(self, k: int, point: Point) -> Point | None:
        curve, n = self._curve, self._curve.order
        if curve.cofactor == 1 and k >= n:
            self._note(ORDER_ARITHMETIC)
            k %= n
        if self._paper:
            return self._checked(self._paper.multiply(self._supervisor, curve, k, point))
        routine = programs.bare_multiple(curve)
        if not has_regular_order(curve):
            return self._checked(self._point(self._supervisor.run(routine, k, *point)))
        # As in `programs.ladder`: the core doubles in place of the ladder's exceptions.
        self._note(ORDER_ARITHMETIC)
        low = ((2 if k in (0, 1, n - 1, n - 2) else k) - (1 << n.bit_length())) % n
        found = self._checked(self._point(self._supervisor.run(routine, low, *point)))
        if found is None:
            raise _Faulted(Fault.CORRUPT)
        exceptions = {0: None, 1: point, n - 1: curve.negate(point), n - 2: curve.negate(found)}
        return exceptions.get(k, found)

    def _input(self, x: int, y: int) -> Point:
        self._note(POINT_CHECKS)
        if not self._curve.contains((x, y)):
            raise _Faulted(Fault.BAD_POINT)
        return x, y

    def _checked(self, point: Point | None) -> Point | None:
        self._note(POINT_CHECKS)
        if point is not None and not self._curve.contains(point):
            raise _Faulted(Fault.CORRUPT)
        return point

    @staticmethod
    def _point(outcome: Outcome) -> Point | None:
        if outcome.faults == Fault.INFINITY:
            return None
        if outcome.faults:
            raise _Faulted(outcome.faults)
        return outcome.values[0], outcome.values[1]

    @staticmethod
    def _finite(point: Point | None) -> Point:
        if point is None:
            raise _Faulted(Fault.INFINITY)
        return point

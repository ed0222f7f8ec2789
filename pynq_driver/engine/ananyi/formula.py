"""A routine as the four operations that the thesis's machine has, with no loop or choice left."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NoReturn

from hw.spec.ananyi.instructions import PRIME_CODES, Mnemonic
from hw.spec.units.nist_primes import PRIMES, NistPrime
from pynq_driver.engine.compiler.graph import Kind, Loop, Node, nodes
from pynq_driver.engine.compiler.language import graph_of
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.errors import InvalidProgram

_MNEMONICS = {
    Kind.ADD: Mnemonic.ADD,
    Kind.SUB: Mnemonic.SUB,
    Kind.MUL: Mnemonic.MULT,
    Kind.INVERT: Mnemonic.INV,
}
_LONGEST = 20_000
"""Instructions, once the loops are unrolled. Fermat's inversion on P-521 takes about 1,040."""


@dataclass(frozen=True, eq=False)
class Term:
    """A field element: an input, a `constant`, or a `mnemonic` of other terms."""

    mnemonic: Mnemonic | None = None
    operands: tuple["Term", ...] = ()
    constant: int | None = None


@dataclass(frozen=True)
class _ZeroTest:
    term: Term


@dataclass(frozen=True, eq=False)
class Formula:
    """What a routine computes, in an order that works.

    The machine has no comparison, but it stops at an inverse of zero, and that raises `faults`.
    A formula that tests other values for zero `watches`: it has one more input, which must be 1,
    and one more result, their product, which the host then looks at.
    """

    prime: NistPrime
    inputs: tuple[Term, ...]
    terms: tuple[Term, ...]
    results: tuple[Term, ...]
    faults: int
    watches: bool


@lru_cache(maxsize=512)
def formula_of(routine: Routine) -> Formula:
    """Unroll a routine. Raises InvalidProgram, with the reason, if the machine cannot run it."""
    return _Unrolling(routine).formula()


class _Unrolling:
    """A node stands for a `Term`, a `_ZeroTest`, or an integer that is known now."""

    def __init__(self, routine: Routine) -> None:
        self._routine, self._graph = routine, graph_of(routine)
        self._values: dict[Node, Any] = {each: Term() for each in self._graph.parameters}
        self._constants: dict[int, Term] = {}
        self._terms: list[Term] = []
        self._tested: dict[Term, int] = {}

    def _refuse(self, reason: str) -> NoReturn:
        raise InvalidProgram(
            f"{self._routine.name} {reason}: the ananyi core only adds, subtracts, multiplies "
            "and inverts, modulo one NIST prime; the nist core has the same units, and does more"
        )

    def formula(self) -> Formula:
        graph = self._graph
        moduli = {node.modulus for node in nodes(graph.body)} - {None}
        if len(moduli) != 1 or (p := moduli.pop()) not in PRIME_CODES:
            self._refuse("does not work in exactly one of its five fields")
        assert p is not None
        self._p = p
        inputs = [self._values[parameter] for parameter in graph.parameters]
        self._unroll(graph.body, turn=0)
        results = [self._term(self._values[result]) for result in graph.results]
        if len(faults := set(self._tested.values())) > 1:
            self._refuse("raises faults of several kinds")

        inverted = {term.operands[0] for term in self._needed(results) if len(term.operands) == 1}
        if watched := [term for term in self._tested if term not in inverted]:
            inputs.append(product := Term())
            for term in watched:
                product = self._apply(Mnemonic.MULT, product, term)
            results.append(product)
        terms = self._needed(results)
        prime = PRIMES[PRIME_CODES[p]]
        return Formula(prime, tuple(inputs), terms, tuple(results), sum(faults), bool(watched))

    def _needed(self, results: Sequence[Term]) -> tuple[Term, ...]:
        needed = set(results)
        for term in reversed(self._terms):
            if term in needed:
                needed.update(term.operands)
        return tuple(term for term in self._terms if term in needed)

    def _unroll(self, body: Sequence[Node | Loop], turn: int) -> None:
        values = self._values
        for step in body:
            if isinstance(step, Node):
                values[step] = self._value(step, [values[each] for each in step.arguments], turn)
                continue
            values.update(zip(step.variables, [values[n] for n in step.initial], strict=True))
            turns: Sequence[int] = range(step.count - 1, -1, -1)
            if step.condition:
                turns = [turn] * (self._known(values[step.condition]) & 1)
            for inner in turns:
                self._unroll(step.body, inner)
                values.update(zip(step.variables, [values[n] for n in step.following], strict=True))

    def _value(self, node: Node, arguments: list[Any], turn: int) -> Any:
        match node.kind:
            case Kind.CONSTANT:
                return node.detail
            case Kind.ENTER if isinstance(arguments[0], int):
                return arguments[0] % self._p
            case Kind.ENTER | Kind.LEAVE | Kind.TAKE:
                return arguments[0]
            case Kind.DIVIDE:
                inverse = self._apply(Mnemonic.INV, arguments[1])
                return self._apply(Mnemonic.MULT, arguments[0], inverse)
            case Kind.DIGIT:
                return node.detail.of(self._known(arguments[0]), turn)
            case Kind.SELECT:
                return arguments[0] if self._known(arguments[2]) & 1 else arguments[1]
            case Kind.IS_ZERO:
                return _ZeroTest(self._term(arguments[0]))
            case Kind.FAULT if isinstance(arguments[0], _ZeroTest) and node.detail[1]:
                if bits := node.detail[0]:
                    self._tested[arguments[0].term] = self._tested.get(arguments[0].term, 0) | bits
                return None
            case kind if kind in _MNEMONICS:
                return self._apply(_MNEMONICS[kind], *arguments)
        self._refuse("compares values or reads a table")

    def _known(self, value: Any) -> int:
        if not isinstance(value, int):
            self._refuse("reads a value's bits, or chooses by a value")
        return value

    def _term(self, value: Any) -> Term:
        if isinstance(value, _ZeroTest):
            self._refuse("uses a comparison's result")
        if isinstance(value, Term):
            return value
        if value >= self._p:
            self._refuse("gives a constant that is not below its prime")
        return self._constants.setdefault(value, Term(constant=value))

    def _apply(self, mnemonic: Mnemonic, *operands: Any) -> Term:
        if len(self._terms) == _LONGEST:
            self._refuse(f"unrolls to more than {_LONGEST:,} instructions")
        self._terms.append(Term(mnemonic, tuple(map(self._term, operands))))
        return self._terms[-1]

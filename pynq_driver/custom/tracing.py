"""Traces a user's function once, and refuses what software would take but no core."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from hw.spec import isa
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.custom.parameters import Parameter
from pynq_driver.custom.points import Point
from pynq_driver.custom.primitives import several
from pynq_driver.custom.scope import SCOPE, Scope, traced
from pynq_driver.custom.values import CHECK_BITS, ZERO_DIVISOR, Check, default_bits
from pynq_driver.engine.compiler import language
from pynq_driver.engine.compiler.calls import Call, calls, replay
from pynq_driver.engine.compiler.graph import BIT_POSITIONS, Graph, Kind, Loop, Node, nodes
from pynq_driver.engine.compiler.language import Element, Field, Word
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.errors import InvalidProgram

_CHECKS = {
    Fault.CORRUPT: Check.CORRUPT,
    Fault.BAD_POINT: Check.BAD_INPUT,
    Fault.INFINITY: Check.INFINITY,
}


class Traced(NamedTuple):
    """A function's routine, and how to call it."""

    routine: Routine
    masked: bool
    """Whether the routine takes a random word after the function's own inputs."""
    has_checks: bool
    """Whether it uses formulas that raise the bits of `Check`."""
    own_bits: int
    """The fault bits that it raises itself."""


def trace(
    function: Callable[..., Any],
    parameters: Sequence[Parameter],
    field: Field,
    bits: int | None,
    secret: bool,
) -> Traced:
    """Trace a function. Without `bits`, its values are as long as its longest modulus."""
    name = getattr(function, "__name__", "the program")
    graph = _graph(function, parameters, field, secret)
    random, called = graph.parameters[-1], list(calls(graph.body))
    if not (masked := any(random in each.arguments for each in called)):
        graph = replace(graph, parameters=graph.parameters[:-1])
    own_bits = 0
    for step in nodes(graph.body):
        if isinstance(step, Node) and step.kind is Kind.FAULT:
            own_bits |= step.detail[0]
    if called and own_bits & CHECK_BITS:
        raise InvalidProgram(
            f"with points, scalars, tables or twice, own fault bits are 1 to {Check.CORRUPT - 1}"
        )
    known = set(graph.parameters)
    graph = replace(graph, body=tuple(_checked_body(graph.body, known, turns=1)))
    _check_known(graph.results, known)
    inputs = len(graph.parameters)
    on_host = language.trace(_formula(graph, 1), name=name, inputs=inputs, bits=0, secret=secret)
    steps = list(nodes(on_host.graph.body))
    length = _length(steps, field, bits)
    formula = _formula(graph, _generator_tables(steps))
    routine = replace(on_host, bits=length, formula=formula, graph=None)
    return Traced(routine, masked, bool(called), own_bits)


def _graph(
    function: Callable[..., Any], parameters: Sequence[Parameter], field: Field, secret: bool
) -> Graph:
    def on_words(*words: Word) -> list[Word]:
        rest, token = iter(words), SCOPE.set(Scope(field, words[-1] if secret else None))
        try:
            values = [each.traced(*islice(rest, len(each.inputs))) for each in parameters]
            return [word for result in several(function(*values)) for word in _outputs(result)]
        finally:
            SCOPE.reset(token)

    inputs = 1 + sum(len(each.inputs) for each in parameters)
    return language.trace(on_words, name="", inputs=inputs, bits=0, secret=secret).graph


def _outputs(result: Any) -> list[Word]:
    if isinstance(result, Point):
        return [result.x, result.y]
    value = traced(result)
    return [value.residue() if isinstance(value, Element) else value]


def _formula(graph: Graph, generators: int) -> Callable[..., Sequence[Word]]:
    def formula(*words: Word) -> Sequence[Word]:
        if (chosen := language.target()) and generators > 1:  # Their tables share the memory.
            entries = max(2, chosen.core.table_entries >> (generators - 1).bit_length())
            chosen = chosen._replace(core=replace(chosen.core, table_entries=entries))
        return replay(graph, words, chosen, lambda bits: _CHECKS[Fault(bits)].value)

    return formula


def _generator_tables(steps: Sequence[Node]) -> int:
    """Count the curves with a generator's table. Only those have more than one row."""
    return len({node.modulus for node in steps if node.kind is Kind.LOOKUP and node.detail[1]})


def _length(steps: Sequence[Node], field: Field, bits: int | None) -> int:
    moduli = {node.modulus for node in steps if node.modulus}
    if len(moduli) > isa.MODULUS_SLOTS:
        raise InvalidProgram(
            f"the program has {len(moduli)} moduli, and a core holds {isa.MODULUS_SLOTS}"
        )
    length = default_bits([field.modulus, *moduli]) if bits is None else bits
    if (longest := max(moduli, default=0).bit_length()) > length:
        raise InvalidProgram(f"the program has a modulus of {longest} bits: raise its bits")
    if any(node.kind is Kind.CONSTANT and node.detail >> length for node in steps):
        raise InvalidProgram(f"a constant is wider than the program's {length} bits")
    return length


def _checked_body(body: Sequence[Any], known: set[Node], turns: int) -> Iterator[Any]:
    """With a fault on each division by zero."""
    for step in body:
        if isinstance(step, Loop):
            _check_known(step.initial, known)
            known.update(step.variables)
            inside = set(known)
            yield replace(step, body=tuple(_checked_body(step.body, inside, step.count)))
            _check_known(step.following, inside)
            continue
        _check_known(step.arguments, known)
        if isinstance(step, Call):
            known.update(step.results)
            yield step
            continue
        known.add(step)
        digit = step.detail
        if step.kind is Kind.DIGIT and digit.offset + (turns - 1) * digit.step >= BIT_POSITIONS:
            raise InvalidProgram(f"a digit lies beyond bit {BIT_POSITIONS - 1}")
        if step.kind is Kind.DIVIDE or (step.kind is Kind.INVERT and not step.detail):
            is_zero = Node(Kind.IS_ZERO, step.arguments[-1:], step.modulus)
            yield from (is_zero, Node(Kind.FAULT, (is_zero,), detail=(ZERO_DIVISOR, 1)))
        yield step


def _check_known(used: Sequence[Node], known: set[Node]) -> None:
    if not known.issuperset(used):
        raise InvalidProgram("a value is used outside the loop or the program that made it")

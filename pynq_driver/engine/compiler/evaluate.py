"""Runs a traced routine on the host's integers. This is not constant-time."""

import secrets
from collections.abc import Callable, Sequence
from typing import Any

from hw.spec.polynomials import Polynomial, field_size
from hw.spec.units.sha256 import compress
from pynq_driver.engine.compiler.graph import Kind, Loop, Node, nodes
from pynq_driver.engine.compiler.key_slots import contents_of, handle_in
from pynq_driver.engine.compiler.language import graph_of
from pynq_driver.engine.compiler.routine import Routine

try:
    from gmpy2 import mpz as _integer
except ImportError:  # as on the board
    _integer = int

Operations = dict[Kind, Callable[..., Any]]
_Plan = list[tuple[Any, Any]]
"""Each step with its operation, if it has one, and each loop with its own plan."""

_OPERATIONS: Operations = {
    Kind.ENTER: lambda p, a: a % p,
    Kind.LEAVE: lambda p, a: a,
    Kind.ADD: lambda p, a, b: (a + b) % p,
    Kind.SUB: lambda p, a, b: (a - b) % p,
    Kind.MUL: lambda p, a, b: a * b % p,
    Kind.INVERT: lambda p, a: pow(a, -1, p) if a else a,
    Kind.DIVIDE: lambda p, a, b: a * pow(b, -1, p) % p if b else b,
    Kind.TAKE: lambda p, a: a,
    Kind.IS_ZERO: lambda p, a: int(a == 0),
    Kind.EQUAL: lambda p, a, b: int(a == b),
    Kind.SELECT: lambda p, a, b, flag: a if flag & 1 else b,
    Kind.COMPRESS: lambda p, *operands: _integer(compress(*operands)),
}
_BINARY_OPERATIONS: Operations = _OPERATIONS | {
    Kind.ENTER: lambda p, a: p.truncate(a),
    Kind.ADD: lambda p, a, b: a ^ b,
    Kind.SUB: lambda p, a, b: a ^ b,
    Kind.MUL: lambda p, a, b: p.multiply(int(a), int(b)),
    Kind.INVERT: lambda p, a: p.invert(int(a)),
    Kind.DIVIDE: lambda p, a, b: p.multiply(int(a), p.invert(int(b))),
}


def _blinded_inverse(modulus: int, value: Any) -> Any:
    """Invert a value under a random factor, as the time of Euclid's algorithm depends on it."""
    operations = _BINARY_OPERATIONS if type(modulus) is Polynomial else _OPERATIONS
    multiply, blind = operations[Kind.MUL], 1 + secrets.randbelow(field_size(modulus) - 1)
    inverse = operations[Kind.INVERT](modulus, multiply(modulus, value, blind))
    return multiply(modulus, inverse, blind)


BLINDED_INVERSION: Operations = {Kind.INVERT: _blinded_inverse}


def evaluate_blinded(routine: Routine, inputs: Sequence[int]) -> tuple[int, tuple[int, ...]]:
    """As `evaluate`, but on fresh random values in place of the secrets of a built-in routine."""
    if routine.on_host:
        return evaluate(*routine.on_host(routine, inputs), BLINDED_INVERSION)
    return evaluate(routine, inputs, BLINDED_INVERSION if routine.private else None)


def evaluate(
    routine: Routine, inputs: Sequence[int], arithmetic: Operations | None = None
) -> tuple[int, tuple[int, ...]]:
    """The job's fault bits and outputs, as a core would give them.

    `arithmetic` stands in for some of the host's operations. Each takes the modulus first.
    """
    graph = graph_of(routine)
    values = dict(zip(graph.parameters, map(_integer, inputs), strict=True))
    if routine.keyed:
        slot = contents_of(handle_in(inputs[0])).values
        reads = (node for node in nodes(graph.body) if node.kind is Kind.KEY)
        values.update((node, _integer(slot[node.detail])) for node in reads)
    faults = _run(_plan(graph.body, arithmetic or {}), values, turn=0)
    return faults, tuple(0 if faults else int(values[result]) for result in graph.results)


def _plan(body: Sequence[Node | Loop], arithmetic: Operations) -> _Plan:
    """Look each step's operation up once, and not in each turn of its loop."""
    prime, binary = _OPERATIONS | arithmetic, _BINARY_OPERATIONS | arithmetic
    return [
        (step, _plan(step.body, arithmetic))
        if isinstance(step, Loop)
        else (step, (binary if type(step.modulus) is Polynomial else prime).get(step.kind))
        for step in body
    ]


def _run(plan: _Plan, values: dict[Node, Any], turn: int) -> int:
    faults, value_of = 0, values.__getitem__
    for step, operation in plan:
        if type(step) is Loop:
            faults |= _run_loop(step, operation, values, turn)
        elif operation:
            values[step] = operation(step.modulus, *map(value_of, step.arguments))
        elif step.kind is Kind.CONSTANT:
            values[step] = _integer(step.detail)
        elif step.kind is Kind.DIGIT:
            values[step] = step.detail.of(values[step.arguments[0]], turn)
        elif step.kind is Kind.LOOKUP:
            table, row = step.detail
            index = (row + turn << table.width) + values[step.arguments[0]] % (1 << table.width)
            values[step] = _integer(table.entries[index])
        elif step.kind is Kind.FAULT:
            bits, when = step.detail
            faults |= bits if values[step.arguments[0]] & 1 == when else 0
    return faults


def _run_loop(loop: Loop, plan: _Plan, values: dict[Node, Any], turn: int) -> int:
    faults = 0
    values.update(zip(loop.variables, [values[node] for node in loop.initial], strict=True))
    turns = [turn] * (values[loop.condition] & 1) if loop.condition else reversed(range(loop.count))
    for turn in turns:
        faults |= _run(plan, values, turn)
        values.update(zip(loop.variables, [values[node] for node in loop.following], strict=True))
    return faults

"""Calls of formulas that are traced anew for each target, from a function that is traced once.

A formula may fit itself to the core, as the generator's table does. A user's function must not be
run again for that: by then, the variables that it reads may have changed.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pynq_driver.engine.compiler.graph import Graph, Kind, Loop, Node
from pynq_driver.engine.compiler.language import (
    Element,
    Field,
    Word,
    _body,
    _field_of,
    _recording,
    _target,
    repeat,
)
from pynq_driver.engine.compiler.routine import Target
from pynq_driver.errors import InvalidProgram

Traced = Word | Element


class Call(NamedTuple):
    """A step of a graph that `replay` replaces by the formula's own."""

    formula: Callable[..., Sequence[Traced]]
    arguments: tuple[Node, ...]
    results: tuple[Node, ...]


def call(formula: Callable[..., Sequence[Traced]], *arguments: Traced) -> tuple[Any, ...]:
    """Record a call, and give its results. The formula may read no other traced value."""
    with _recording():
        fields = [_field_of(result) for result in formula(*arguments)]
    results = tuple(Node(Kind.INPUT, modulus=each) for each in fields)
    open_body().append(Call(formula, tuple(each._node for each in arguments), results))
    return tuple(map(_value, results))


def open_body() -> list[Any]:
    """Give the steps so far of the loop or the function that is being traced."""
    if (body := _body.get(None)) is None:
        raise InvalidProgram("a traced value is used outside the program that it belongs to")
    return body


def calls(body: Sequence[Any]) -> Iterator[Call]:
    """List a body's calls, those inside loops too."""
    for step in body:
        yield from calls(step.body) if isinstance(step, Loop) else [step] * isinstance(step, Call)


def replay(
    graph: Graph, inputs: Sequence[Word], chosen: Target | None, fault_bits: Callable[[int], int]
) -> list[Any]:
    """Record a graph again, with its calls traced for a target and their fault bits mapped."""
    values = {node: word._node for node, word in zip(graph.parameters, inputs, strict=True)}
    token = _target.set(chosen)
    try:
        open_body().extend(_Replay(values, fault_bits).steps(graph.body, in_loop=False))
    finally:
        _target.reset(token)
    return [_value(values[result]) for result in graph.results]


class _Replay(NamedTuple):
    values: dict[Node, Node]
    fault_bits: Callable[[int], int]

    def steps(self, body: Sequence[Any], in_loop: bool) -> Iterator[Node | Loop]:
        values = self.values
        for step in body:
            if isinstance(step, Call):
                yield from self._expanded(step, in_loop)
            elif isinstance(step, Loop):
                values.update(zip(step.variables, step.variables, strict=True))
                initial, inner = self._now(step.initial), tuple(self.steps(step.body, True))
                following = self._now(step.following)
                yield replace(step, initial=initial, body=inner, following=following)
            else:
                values[step] = replace(step, arguments=self._now(step.arguments))
                yield values[step]

    def _now(self, old: Sequence[Node]) -> tuple[Node, ...]:
        return tuple(self.values[node] for node in old)

    def _expanded(self, step: Call, in_loop: bool) -> Iterator[Node | Loop]:
        arguments = [_value(node) for node in self._now(step.arguments)]
        with _recording() as body:
            results = step.formula(*arguments)
        if in_loop and any(map(_reads_turn, body)):
            # Outside its own loops a formula counts on a turn of 0, which a loop of one gives it.
            with _recording() as body:
                fields = [result.modulus for result in step.results]
                start: Any = [Field(each)(0) if each else Word.constant(0) for each in fields]
                results = repeat(1, lambda *_: step.formula(*arguments), *start)
        self.values.update(zip(step.results, (each._node for each in results), strict=True))
        return self._with_mapped_faults(body)

    def _with_mapped_faults(self, body: Sequence[Node | Loop]) -> Iterator[Node | Loop]:
        for step in body:
            if isinstance(step, Loop):
                yield replace(step, body=tuple(self._with_mapped_faults(step.body)))
            elif step.kind is Kind.FAULT:
                bits, when = step.detail
                yield replace(step, detail=(self.fault_bits(bits), when))
            else:
                yield step


def _reads_turn(step: Node | Loop) -> bool:
    if isinstance(step, Loop):
        return False
    return step.kind is Kind.LOOKUP or (step.kind is Kind.DIGIT and step.detail.step > 0)


def _value(node: Node) -> Any:
    is_word = node.modulus is None or node.kind in (Kind.LEAVE, Kind.IS_ZERO)
    return Word(node) if is_word else Element(node)

"""The decorator that turns a Python function over field elements into a program."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import partial, update_wrapper
from typing import Any

from hw.spec import isa
from hw.spec.core import Core
from pynq_driver.common import display
from pynq_driver.common.arguments import as_integer
from pynq_driver.common.named_cores import get_core
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.primes import as_prime
from pynq_driver.crypto.schemes.runner import RunnerOwner, runner_of
from pynq_driver.custom.mapping import Mapper
from pynq_driver.custom.program import Program
from pynq_driver.custom.values import (
    ZERO_DIVISOR,
    Result,
    checked_inputs,
    default_bits,
    result_of,
)
from pynq_driver.engine.compiler import language
from pynq_driver.engine.compiler.cache import compile_routine
from pynq_driver.engine.compiler.graph import BIT_POSITIONS, Kind, Loop, Node, nodes, with_body
from pynq_driver.engine.compiler.language import Element, Field, Word
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.errors import InvalidArgument, InvalidProgram

_MOST_TURNS = 1 << isa.BUNDLE.widths["argument"]
_field: ContextVar[Field] = ContextVar("field")


def program(
    modulus: int | str | Curve, *, bits: int | None = None, secret: bool = False
) -> Callable[[Callable[..., Any]], Function]:
    """Trace a function over the integers modulo a prime, to be called as `f(device, *inputs)`.

    A parameter annotated `Word` is a plain integer, and any other a field element. Inputs have at
    most `bits` bits. A `secret` program runs in the mode that keys use.
    """
    if callable(modulus):
        raise InvalidArgument("the decorator needs a modulus: write @program(p)")
    field = Field(as_prime(modulus))
    length = default_bits([field.modulus]) if bits is None else as_integer("bits", bits)
    if length < field.modulus.bit_length():
        raise InvalidArgument(f"bits must cover the modulus's {field.modulus.bit_length()}")
    return lambda function: Function(function, field, length, bool(secret))


class Function:
    """A traced function. It runs on any back end, and takes the same steps for every input."""

    def __init__(self, function: Callable[..., Any], field: Field, bits: int, secret: bool) -> None:
        update_wrapper(self, function)
        parameters = inspect.signature(function).parameters.values()
        if any(
            each.kind not in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
            for each in parameters
        ):
            raise InvalidProgram("a program's parameters are positional, and fixed in number")
        self.inputs = tuple(parameter.name for parameter in parameters)

        def traced(*words: Word) -> list[Word]:
            values = (
                word if _wants_word(parameter) else field(word)
                for parameter, word in zip(parameters, words, strict=True)
            )
            results = map(_traced, _several(function(*values)))
            return [each.residue() if isinstance(each, Element) else each for each in results]

        name, token = getattr(function, "__name__", "the program"), _field.set(field)
        try:
            routine = language.trace(
                traced, name=name, inputs=len(self.inputs), bits=bits, secret=secret
            )
        finally:
            _field.reset(token)
        self._routine = _checked(routine)

    def __call__(self, device: RunnerOwner, *inputs: int) -> Result:
        return self._on(device, self._routine.name).one(inputs)

    def map(self, device: RunnerOwner, rows: Iterable[Any]) -> list[Result]:
        """Run a job for each row of inputs, in all of the core's contexts, and list the results.

        A bad row stops no other: once all have run, `BatchError` gives its index.
        """
        return self._on(device, f"{self._routine.name}.map").many(rows)

    def _on(self, device: RunnerOwner, name: str) -> Mapper:
        routine = self._routine
        runner = runner_of(device, name, secret=routine.secret)
        checked = partial(checked_inputs, self.inputs, bits=routine.bits)
        return Mapper(runner.supervisor, routine, checked, result_of, runner.verify_results)

    def compile(self, core: str | Core = "fast") -> Program:
        """Compile it. Its instructions for one core: to read, step through or save."""
        chosen, routine = get_core(core), self._routine
        code = compile_routine(routine, chosen, 1)
        first = code.shape.first_output
        outputs = tuple(f"r{first + index}" for index in range(routine.outputs))
        names: dict[str, Any] = {"inputs": self.inputs, "outputs": outputs}
        return Program(core=chosen, bits=routine.bits, registers={}, labels={}, _code=code, **names)

    def __repr__(self) -> str:
        return f"<Function {self._routine.name}({', '.join(self.inputs)})>"

    def _repr_html_(self) -> str:
        routine = self._routine
        rows = {"Outputs": routine.outputs, "Bits in each value": routine.bits}
        return display.facts(repr(self)[1:-1], rows | {"Secret mode": routine.secret})


def select(flag: Word, if_set: Any, if_clear: Any) -> Any:
    """One of two values, or of two tuples of them, in the same time for either."""
    if isinstance(if_set, tuple | list):
        if not isinstance(if_clear, tuple | list) or len(if_set) != len(if_clear):
            raise InvalidProgram("select needs two values, or two tuples of one length")
        return tuple(select(flag, *pair) for pair in zip(if_set, if_clear, strict=True))
    return language.select(_flag(flag), _traced(if_set, if_clear), _traced(if_clear, if_set))


def repeat(count: int, step: Callable[..., Any], *state: Any) -> Any:
    """A loop on the core: replace `state` by `step(*state)`, with turns from `count - 1` to 0."""
    if not 0 <= as_integer("a loop's count", count, InvalidProgram) <= _MOST_TURNS:
        raise InvalidProgram(f"a loop has 0 to {_MOST_TURNS} turns: nest two for more")

    def checked_step(*variables: Any) -> list[Any]:
        following = _several(step(*variables))
        if len(following) != len(variables):
            raise InvalidProgram(
                f"a loop's step takes {len(variables)} values, and returns {len(following)}"
            )
        return [_traced(*pair) for pair in zip(following, variables, strict=True)]

    final = language.repeat(int(count), checked_step, *map(_traced, state))
    return final[0] if len(final) == 1 else final


def fault_if(flag: Word, bits: int = 1) -> None:
    """Let the program run to its end, and then raise `ProgramFault` in place of any output."""
    if not isinstance(bits, int) or not 0 < bits < ZERO_DIVISOR:
        raise InvalidProgram(f"a program's own fault bits are 1 to {ZERO_DIVISOR - 1}")
    language.fault_if(_flag(flag), bits)


def _wants_word(parameter: inspect.Parameter) -> bool:
    annotation = parameter.annotation
    # Under `from __future__ import annotations` it is text.
    return annotation is Word or str(annotation).rpartition(".")[2] == "Word"


def _several(values: Any) -> Sequence[Any]:
    return () if values is None else values if isinstance(values, tuple | list) else (values,)


def _traced(value: Any, like: Any = None) -> Any:
    """A Python integer becomes a constant: a Word beside a Word, and otherwise an element."""
    if isinstance(value, Word | Element):
        return value
    if (field := _field.get(None)) is None:
        raise InvalidProgram("this belongs inside a function decorated with @program")
    return Word.constant(value) if isinstance(like, Word) else field(value)


def _flag(flag: Any) -> Word:
    if not isinstance(flag, Word):
        raise InvalidProgram(f"a flag is a Word, such as x == 0, not {type(flag).__name__}")
    return flag


def _checked(routine: Routine) -> Routine:
    """With a fault on each inversion of zero. Refuses what software would take but no core."""
    for node in nodes(routine.graph.body):
        if node.kind is Kind.CONSTANT and node.detail >> routine.bits:
            raise InvalidProgram(f"a constant is wider than the program's {routine.bits} bits")
    known = set(routine.graph.parameters)
    body = tuple(_checked_body(routine.graph.body, known, turns=1))
    _check_known(routine.graph.results, known)
    return with_body(routine, body)


def _checked_body(
    body: Sequence[Node | Loop], known: set[Node], turns: int
) -> Iterator[Node | Loop]:
    for step in body:
        if isinstance(step, Loop):
            _check_known(step.initial, known)
            known.update(step.variables)
            inside = set(known)
            yield replace(step, body=tuple(_checked_body(step.body, inside, step.count)))
            _check_known(step.following, inside)
            continue
        _check_known(step.arguments, known)
        known.add(step)
        digit = step.detail
        if step.kind is Kind.DIGIT and digit.offset + (turns - 1) * digit.step >= BIT_POSITIONS:
            raise InvalidProgram(f"a digit lies beyond bit {BIT_POSITIONS - 1}")
        if step.kind in (Kind.INVERT, Kind.DIVIDE):
            is_zero = Node(Kind.IS_ZERO, step.arguments[-1:], step.modulus)
            yield from (is_zero, Node(Kind.FAULT, (is_zero,), detail=(ZERO_DIVISOR, 1)))
        yield step


def _check_known(used: Sequence[Node], known: set[Node]) -> None:
    if not known.issuperset(used):
        raise InvalidProgram("a value is used outside the loop or the program that made it")

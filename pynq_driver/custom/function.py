"""The decorator that turns a Python function over field elements into a program."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial, update_wrapper
from typing import Any

from hw.spec.core import Core
from pynq_driver.common import display
from pynq_driver.common.arguments import as_integer
from pynq_driver.common.named_cores import get_core
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.primes import as_prime
from pynq_driver.crypto.schemes.runner import RunnerOwner, runner_of
from pynq_driver.custom.mapping import Mapper
from pynq_driver.custom.parameters import parameters_of
from pynq_driver.custom.points import CurveGroup, Point, names_ed25519
from pynq_driver.custom.program import Program
from pynq_driver.custom.tracing import trace
from pynq_driver.custom.values import CHECK_BITS, Result, check_count, checked_inputs
from pynq_driver.engine.compiler.cache import compile_routine
from pynq_driver.engine.compiler.language import Element, Field, Word
from pynq_driver.errors import InvalidArgument, InvalidProgram


def program(
    modulus: int | str | Curve | CurveGroup, *, bits: int | None = None, secret: bool = False
) -> Callable[[Callable[..., Any]], Function]:
    """Trace a function over the integers modulo a prime, to be called as `f(device, *inputs)`.

    A parameter is a field element, unless it is annotated `Word`, or on a curve `Scalar`, `Point`
    or `PrivateKey`. Inputs have at most `bits` bits. A `secret` program runs as keys' jobs do.
    """
    if callable(modulus):
        raise InvalidArgument("the decorator needs a modulus: write @program(p)")

    def group() -> CurveGroup:
        if not isinstance(modulus, str | Curve | CurveGroup):
            raise InvalidProgram("a scalar, point or key needs a curve: write @program(curve)")
        return modulus if isinstance(modulus, CurveGroup) else CurveGroup(modulus)

    is_group = isinstance(modulus, CurveGroup) or names_ed25519(modulus)
    field = group().field if is_group else Field(as_prime(modulus))
    length = None if bits is None else as_integer("bits", bits)
    if length is not None and length < field.modulus.bit_length():
        raise InvalidArgument(f"bits must cover the modulus's {field.modulus.bit_length()}")
    return lambda function: Function(function, field, group, length, bool(secret))


class Function:
    """A traced function. It runs on any back end, and takes the same steps for every input."""

    def __init__(
        self,
        function: Callable[..., Any],
        field: Field,
        group: Callable[[], CurveGroup],
        bits: int | None,
        secret: bool,
    ) -> None:
        update_wrapper(self, function)
        self._parameters = parameters = parameters_of(function, field, group)
        self.inputs = tuple(each.name for each in parameters)
        self._integer_names = tuple(name for each in parameters for name in each.inputs)
        self._converts = any(each.integers for each in parameters)
        secret = secret or any(each.is_key for each in parameters)
        self._traced = trace(function, parameters, field, bits, secret)
        self._routine = self._traced.routine

    def __call__(self, device: RunnerOwner, *inputs: Any) -> Result:
        if any(isinstance(each, Word | Element | Point) for each in (device, *inputs)):
            raise InvalidProgram(
                f"a program cannot call the program {self._routine.name}: "
                "put what they share in a plain function"
            )
        return self._on(device, self._routine.name).one(inputs)

    def map(self, device: RunnerOwner, rows: Iterable[Any]) -> list[Result]:
        """Run a job for each row of inputs, in all of the core's contexts, and list the results.

        A bad row stops no other: once all have run, `BatchError` gives its index.
        """
        return self._on(device, f"{self._routine.name}.map").many(rows)

    def _on(self, device: RunnerOwner, name: str) -> Mapper:
        routine = self._routine
        runner = runner_of(device, name, secret=routine.secret)
        checked = partial(self._job, draws_mask=runner.masks)
        has_checks = not self._traced.own_bits & CHECK_BITS
        return Mapper(runner.supervisor, routine, checked, has_checks, runner.verify_results)

    def _job(self, arguments: Sequence[Any], draws_mask: bool) -> list[int]:
        bits = self._routine.bits
        if self._converts:
            check_count(self.inputs, arguments)
            arguments = [
                integer
                for each, given in zip(self._parameters, arguments, strict=True)
                for integer in (each.integers(given) if each.integers else [given])
            ]
        inputs = checked_inputs(self._integer_names, arguments, bits)
        if self._traced.masked:
            inputs.append(int.from_bytes(os.urandom(bits // 8), "big") if draws_mask else 1)
        return inputs

    def compile(self, core: str | Core = "fast") -> Program:
        """Compile it. Its instructions for one core: to read, step through or save."""
        chosen, routine = get_core(core), self._routine
        code = compile_routine(routine, chosen, 1)
        first = code.shape.first_output
        outputs = tuple(f"r{first + index}" for index in range(routine.outputs))
        mask = "_".join(["mask", *(name for name in self._integer_names if "mask" in name)])
        return Program(
            core=chosen,
            bits=routine.bits,
            inputs=(*self._integer_names, *[mask] * self._traced.masked),
            outputs=outputs,
            registers={},
            labels={},
            _code=code,
            _has_checks=self._traced.has_checks,
        )

    def __repr__(self) -> str:
        return f"<Function {self._routine.name}({', '.join(self.inputs)})>"

    def _repr_html_(self) -> str:
        routine = self._routine
        rows = {"Outputs": routine.outputs, "Bits in each value": routine.bits}
        return display.facts(repr(self)[1:-1], rows | {"Secret mode": routine.secret})

"""The judges of the exercises in notebooks 3, 7 and 9. They run answers on the model."""

from collections.abc import Callable
from itertools import product
from typing import Any

from pynq_driver.curves import Curve
from pynq_driver.custom.assembler import assemble
from pynq_driver.custom.constant_time import check_constant_time
from pynq_driver.custom.function import program as traced
from pynq_driver.custom.program import Program
from pynq_driver.device import connect
from pynq_driver.device.selection import why_not_amaranth
from pynq_driver.errors import Error
from pynq_driver.scheduler.steps import Action
from pynq_driver.teach.exercises import Unanswered, Wrong, call, exercise
from pynq_driver.teach.toy import TOY, points_of

_P = 83
_SAMPLES = (0, 1, 5, 38, 82)
_CYCLE_LIMIT = 10_000
_CURVE = Curve(p=65521, a=65518, b=10, generator=(21817, 43092), order=65183)
"""That of notebook 7."""
_TIMED_CYCLES = 2487


def _assembled(source: Any, inputs: str, expected: Callable[..., int]) -> Program:
    """The student's program, if it gives what is expected modulo 83."""
    if not isinstance(source, str):
        raise Wrong("The answer must be the assembly text itself.")
    if "..." in source:
        raise Unanswered
    try:
        program = assemble(source)
        if len(program.inputs) != len(names := inputs.split()):
            raise Wrong(f"Keep the inputs {', '.join(names)}.")
        for values in product(_SAMPLES[: 5 if len(names) < 4 else 4], repeat=len(names)):
            found = program.stepper(*values).run(cycle_limit=_CYCLE_LIMIT).result
            if found != expected(*values) % _P:
                given = ", ".join(map("{} = {}".format, names, values))
                raise Wrong(f"For {given} it gives {found}.")
    except Error as error:
        raise Wrong(f"The program fails: {error}.") from error
    return program


def _cycles(source: str, *inputs: int) -> int:
    return assemble(source).stepper(*inputs).run().cycle


@exercise("3.1", hint="x^3 takes two MULs, and a number may stand for a register that is read.")
def _right_hand_side(source: Any) -> None:
    _assembled(source, "x", lambda x: x**3 + 2 * x + 3)


@exercise("3.2", hint="a product takes 20 cycles, and the next may start one cycle after it.")
def _chain_and_pipeline(chained: Any, independent: Any) -> None:
    def span(second: str, third: str) -> int:
        products = f"first: MUL a, x, x\nMUL b, {second}, x\nMUL c, {third}, x"
        stepper = assemble(f".modulus {_P}\n.input x\n{products}").stepper(2).run("first")
        began = stepper.cycle
        return stepper.run().cycle - began

    for name, answer, cycles in (
        ("chained", chained, span("a", "b")),
        ("independent", independent, span("x", "x")),
    ):
        if answer != cycles:
            raise Wrong(f"The {name} products do not take {answer} cycles.")


@exercise("3.3", hint="two of the three products need not wait for each other.")
def _tree(source: Any) -> str:
    head = f".modulus {_P}\n.input a, b, c, d\n.output z\n"
    chain = _cycles(f"{head}MUL z, a, b\nMUL z, z, c\nMUL z, z, d", 1, 2, 3, 4)
    _assembled(source, "a b c d", lambda a, b, c, d: a * b * c * d)
    cycles = _cycles(source, 1, 2, 3, 4)
    if cycles > chain - 15:
        raise Wrong(f"It is right, but takes {cycles} cycles, and the chain takes {chain}.")
    return f"It takes {cycles} cycles, and the chain takes {chain}."


@exercise("7.1", hint="time the key 2^15, and then the same key with one more bit set.")
def _weight(ones: Any) -> None:
    if ones not in range(1, 16):
        raise Wrong("A key of 16 bits on this curve has from 1 to 15 ones.")
    k = 2**15 + 2 ** (int(ones) - 1) - 1
    with connect("model") as device:
        device.multiply(_CURVE, k, _CURVE.generator, method="binary-lr")
        if device.last_run is None or device.last_run.cycles != _TIMED_CYCLES:
            raise Wrong(f"A key of 16 bits with {ones} ones takes another number of cycles.")


@exercise("7.2", hint="each D moves on to the next higher bit, and an A sets the present one.")
def _right_to_left(key_from: Any) -> None:
    letters = {Action.DOUBLE: "D", Action.ADD: "A"}
    with connect("model") as device:
        for k in (0b1011, 0b11, 0b10001, 0b1110101, 45685):
            steps = device.schedule(_CURVE, k, method="binary-rl").steps
            seen = "".join(letters.get(step.action, "") for step in steps)
            if (found := call(key_from, seen)) != k:
                raise Wrong(f"For {seen} it gives {found}.")


@exercise("7.3", hint="compute both results, and let SELECT keep one.")
def _without_a_branch(source: Any) -> None:
    program = _assembled(source, "x y bit", lambda x, y, bit: x * y if bit & 1 else x + y)
    if leaks := check_constant_time(program).leaks:
        raise Wrong(f"It is right, but may leak at {leaks[0]}.")


@exercise("9.1", hint="the slope is (3x^2 + a) / 2y, and then x' = slope^2 - 2x.")
def _doubling(double: Any) -> str:
    function = traced(TOY.p)(lambda x, y: call(double, x, y))
    with connect("model") as device:
        for point in points_of(TOY):
            expected = device.double(TOY, point)
            if (found := function(device, *point)) != expected:
                raise Wrong(f"For {point} it gives {found}.")
        assert device.last_run is not None
        return f"It takes {device.last_run.cycles} cycles."


@exercise("9.2", hint="2^16 is 15 modulo this prime, so the high part counts 15 times.")
def _folding(fold: Any) -> None:
    for value in (2**16, 65520, 123456789, 65520**2):
        found, (high, low) = call(fold, value), divmod(value, 2**16)
        if found != low + 15 * high:
            same = isinstance(found, int) and (found - value) % 65521 == 0
            why = ", which is the right residue but not what one fold gives" * same
            raise Wrong(f"For {value} it gives {found}{why}.")


@exercise("9.3", hint="hardware has no `if`: compute both values, and let Mux choose.")
def _subtractor(difference: Any) -> str:
    p = 13
    for a, b in product(range(p), repeat=2):
        found = call(difference, a, b, p, lambda flag, yes, no: yes if flag else no)
        if found != (a - b) % p:
            raise Wrong(f"For a = {a}, b = {b} and p = {p} it gives {found}.")
    if reason := why_not_amaranth():
        return f"It was checked on integers alone, as {reason}."
    from pynq_driver.teach.processor.subtractor import check_as_hardware

    return f"As hardware, it passed all {check_as_hardware(difference, p)} cases modulo {p}."

"""The judges of the exercises in notebooks 3, 7 and 9. Programs run on a `model` device."""

from collections.abc import Callable
from itertools import product
from typing import Any

from pynq_driver.custom.assembler import assemble
from pynq_driver.custom.constant_time import check_constant_time
from pynq_driver.custom.function import program as traced
from pynq_driver.custom.program import Program
from pynq_driver.custom.syntax import without_comments
from pynq_driver.device import Device, connect
from pynq_driver.device.selection import why_not_amaranth
from pynq_driver.engine.compiler.language import Element
from pynq_driver.errors import Error
from pynq_driver.scheduler.steps import Action
from pynq_driver.teach.exercises import (
    Unanswered,
    Wrong,
    call,
    exercise,
    expect,
    shown,
    type_slip,
    whole,
)
from pynq_driver.teach.measuring import measured
from pynq_driver.teach.processor.timeline import latencies
from pynq_driver.teach.processor.wires import Comparable, Wires, plain
from pynq_driver.teach.toy import TOY, TOY_16_BITS, points_of

_P = 83
_SAMPLES = (5, 82, 0, 38, 1)
_CYCLE_LIMIT = 10_000
_TIMED_ONES = 6


def _assembled(source: Any, inputs: str, expected: Callable[..., int]) -> Program:
    """The student's program, if it gives what is expected modulo 83."""
    if not isinstance(source, str):
        raise Wrong(f"The answer must be the assembly text itself, not {type(source).__name__}.")
    if "..." in without_comments(source):
        raise Unanswered
    try:
        program = assemble(source)
        if len(program.inputs) != len(names := inputs.split()):
            raise Wrong(f"Keep the inputs {', '.join(names)}: yours has {len(program.inputs)}.")
        with connect("model") as device:
            for values in product(_SAMPLES[: 5 if len(names) < 3 else 3], repeat=len(names)):
                given = ", ".join(map("{} = {}".format, names, values))
                found = program(device, *values, cycle_limit=_CYCLE_LIMIT)
                if found is None:
                    raise Wrong("It gives nothing: keep the line .output z.")
                expect(found, expected(*values) % _P, given)
    except Error as error:
        raise Wrong(f"The program fails: {error}.") from error
    return program


def _cycles(source: str, *inputs: int) -> int:
    return assemble(source).stepper(*inputs).run().cycle


@exercise(
    "3.1",
    "Build it as (x * x + 2) * x + 3, one operation to a line. Begin with MUL z, x, x and "
    "ADD z, z, 2.",
)
def _right_hand_side(source: Any) -> None:
    _assembled(source, "x", lambda x: x**3 + 2 * x + 3)


@exercise(
    "3.2",
    'Let L be teach.latencies(83)["MUL"]. A product that needs another is issued L cycles after '
    "it, and one that does not is issued one cycle after it. The last result lands L cycles after "
    "its issue.",
)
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
        if whole(answer, name) != cycles:
            more = "more" if cycles > answer else "fewer"
            raise Wrong(f"The {name} products do not take {shown(answer)} cycles, but {more}.")


@exercise("3.3", "MUL ab, a, b and MUL cd, c, d need not wait for each other.")
def _tree(source: Any) -> str:
    head = f".modulus {_P}\n.input a, b, c, d\n.output z\n"
    chain = _cycles(f"{head}MUL z, a, b\nMUL z, z, c\nMUL z, z, d", 1, 2, 3, 4)
    _assembled(source, "a b c d", lambda a, b, c, d: a * b * c * d)
    cycles = _cycles(source, 1, 2, 3, 4)
    if cycles > (most := chain - latencies(_P)["MUL"] // 2):
        raise Wrong(
            f"It is right, but takes {cycles} cycles, and should take at most {most}. "
            f"The chain takes {chain}."
        )
    return f"It takes {cycles} cycles, and the chain takes {chain}."


def timed_key(device: Device) -> int:
    """The cycles that double-and-add takes on this device for the hidden key of exercise 7.1."""
    return _double_and_add_cycles(device, _TIMED_ONES)


def _double_and_add_cycles(device: Device, ones: int) -> int:
    k = 2**15 + 2 ** (ones - 1) - 1
    return measured(device, TOY_16_BITS, k, TOY_16_BITS.generator, method="binary-lr").cycles or 0


@exercise(
    "7.1",
    "The keys 2**15 and 2**15 + 1 were timed above. The first has a single 1, and their "
    "difference is what each further 1 costs.",
)
def _weight(ones: Any) -> None:
    if whole(ones) not in range(1, 16):
        raise Wrong(f"A key of 16 bits on this curve has from 1 to 15 ones, not {shown(ones)}.")
    with connect("model") as device:
        found, wanted = _double_and_add_cycles(device, int(ones)), timed_key(device)
    if found != wanted:
        raise Wrong(f"A key with {ones} ones takes {found:,} cycles, and this one took {wanted:,}.")


@exercise(
    "7.2", "Start with k = 1 and weight = 1. Each D doubles the weight, and each A adds it to k."
)
def _right_to_left(key_from: Any) -> None:
    letters = {Action.DOUBLE: "D", Action.ADD: "A"}
    with connect("model") as device:
        for k in (0b1011, 0b11, 0b10001, 0b1110101, 45685):
            steps = device.schedule(TOY_16_BITS, k, method="binary-rl").steps
            seen = "".join(letters.get(step.action, "") for step in steps)
            expect(call(key_from, seen), k, seen)


@exercise(
    "7.3", "Compute both results, with MUL u, x, y and ADD v, x, y. Then let SELECT keep one."
)
def _without_a_branch(source: Any) -> None:
    program = _assembled(source, "x y bit", lambda x, y, bit: x * y if bit & 1 else x + y)
    if leaks := check_constant_time(program).leaks:
        raise Wrong(f"It is right, but may leak at {leaks[0]}.")


@exercise(
    "9.1",
    "The slope is s = (3 * x**2 + 1) / (2 * y). Then x2 = s**2 - 2 * x, and y2 = s * (x - x2) - y.",
)
def _doubling(double: Any) -> str:
    def checked(x: Element, y: Element) -> Any:
        point = call(double, x, y, given="the stand-ins for x and y")
        if not isinstance(point, tuple | list) or len(point) != 2:
            raise Wrong(
                f"It gives {shown(point)}, and it should give x and y.{type_slip(point, ())}"
            )
        return point

    try:
        function = traced(TOY.p)(checked)
        with connect("model") as device:
            for point in points_of(TOY):
                expected = device.double(TOY, point)
                expect(function(device, *point), expected, str(point))
            assert device.last_run is not None
            return f"It takes {device.last_run.cycles} cycles."
    except Error as error:
        raise Wrong(f"The program fails: {error}.") from error


@exercise(
    "9.2",
    "The low part is value & 0xFFFF, and the high part is value >> 16. As 2**16 is 15 modulo "
    "this prime, the high part counts 15 times.",
)
def _folding(fold: Any) -> None:
    for value in (2**16, 65520, 123456789, 65520**2):
        high, low = divmod(value, 2**16)
        found = call(fold, Wires(value), given=str(value))
        expect(plain(found), low + 15 * high, str(value))


@exercise(
    "9.3", "Hardware has no if. Give Mux the flag a >= b and both values: a - b and a - b + p."
)
def _subtractor(difference: Any) -> str:
    p = 13
    for a, b in product(range(p), repeat=2):
        given = f"a = {a}, b = {b} and p = {p}"
        inputs = map(Comparable, (a, b, p))
        found = call(difference, *inputs, lambda flag, yes, no: yes if flag else no, given=given)
        expect(plain(found), (a - b) % p, given, modulus=p)
    if reason := why_not_amaranth():
        return f"It was checked on integers alone, as {reason}."
    from pynq_driver.teach.processor.subtractor import check_as_hardware

    return f"As hardware, it passed all {check_as_hardware(difference, p)} cases modulo {p}."

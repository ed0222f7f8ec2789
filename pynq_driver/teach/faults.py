"""The picture and the judges of the lesson on faults."""

import random
from collections import Counter
from collections.abc import Mapping
from typing import Any

from pynq_driver.crypto.curves import get_curve
from pynq_driver.custom.function import program
from pynq_driver.custom.parameters import Scalar
from pynq_driver.custom.points import CurveGroup
from pynq_driver.device import connect
from pynq_driver.engine.compiler.language import Word
from pynq_driver.errors import Error, HardwareError, InvalidArgument, ProgramFault
from pynq_driver.teach.exercises import Wrong, call, exercise, expect
from pynq_driver.teach.figure import BLUE, Plot, drawing
from pynq_driver.teach.toy import TOY_16_BITS


def plot_outcomes(outcomes: Mapping[int, str]) -> Plot:
    """What came of a flip in each cycle, with a row for each kind of outcome."""
    if not outcomes:
        raise InvalidArgument("this needs the outcome of at least one flip, by its cycle")
    counts = Counter(sorted(outcomes.values()))
    with drawing("the outcome of a flip in each cycle", size=(8, 1 + 0.4 * len(counts))) as plot:
        (axes,) = plot.axes
        rows = [[cycle for cycle in outcomes if outcomes[cycle] == kind] for kind in counts]
        axes.eventplot(rows, lineoffsets=range(len(rows)), linelengths=0.6, colors=BLUE)
        axes.set_yticks(range(len(rows)), [f"{kind} ({count})" for kind, count in counts.items()])
        axes.set(xlabel="the cycle of the flip", ylim=(len(rows) - 0.5, -0.5))
    return plot


@exercise(
    "12.1",
    "s * k = z + r * d, and bad_s * k = z + bad_r * d. Multiply the first by bad_s and the second "
    "by s, so that k drops out. Then solve for d, modulo n.",
)
def _key_from_a_faulty_signature(key_from: Any) -> str:
    draw = random.Random(0).randrange
    for n in (TOY_16_BITS.order, get_curve("P-256").order):
        d, k, z, r, bad_r = (draw(1, n) for _ in range(5))
        good, faulty = ((each, (z + each * d) * pow(k, -1, n) % n) for each in (r, bad_r))
        given = f"a good and a faulty signature of {n.bit_length()} bits"
        expect(call(key_from, n, z, good, faulty, given=given), d, given, modulus=n)
    return "It finds a P-256 key from one faulty signature."


@exercise(
    "12.2",
    "Call equations twice, and give ecc.fault_if a flag that is set if r differs or s differs. "
    "Flags join with |, and each comparison needs its own brackets.",
)
def _checked_equations(equations: Any) -> str:
    def traced(x: Word, d: Scalar, k: Scalar, z: Scalar) -> Any:
        return call(equations, x, d, k, z, given="the program's values")

    n = TOY_16_BITS.order
    x, d, k, z = inputs = 31337, 45685, 20011, 4242
    good, stopped = (x, (z + x * d) * pow(k, -1, n) % n), 0
    with connect("model", activity=True) as device:
        try:
            function = program(CurveGroup(TOY_16_BITS))(traced)
            expect(function(device, *inputs), good, f"x, d, k, z = {inputs}")
        except Error as error:
            raise Wrong(f"Even without a fault, the program fails: {error}.") from error
        assert device.last_run and device.last_run.cycles
        for cycle in range(device.last_run.cycles):
            device.flip("multiplier.result", 3, after=cycle)
            try:
                found = function(device, *inputs)
            except (ProgramFault, HardwareError):
                stopped += 1
                function(device, *inputs)  # This loads the program again.
                continue
            if found != good:
                raise Wrong(f"A flipped product in cycle {cycle} gets {found} out, for {good}.")
    return f"It stops each of the {stopped} flipped products that matter."

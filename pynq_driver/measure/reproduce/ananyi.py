"""The tables of Ananyi's thesis, beside the `ananyi` core's figures and the `nist` core's.

`ananyi` is the thesis's machine. `nist` is what the thesis leaves to future work: the same units,
working at once under a compiler.
"""

import operator
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from statistics import mean

from hw.spec.ananyi.instructions import INSTRUCTION, REGISTER, value_words
from hw.spec.core import Core
from hw.spec.cores.ananyi import ANANYI
from hw.spec.cores.nist import NIST
from hw.spec.isa import Op
from hw.spec.units.ananyi import adder_stages, longest_inversion, reducer_stages
from hw.spec.units.nist_primes import PRIMES, NistPrime
from pynq_driver.crypto.curves import Curve, get_curve
from pynq_driver.device.selection import open_supervisor
from pynq_driver.engine.ananyi.driver import ImageDriver
from pynq_driver.engine.ananyi.program import ImageProgram, instruction_cycles
from pynq_driver.engine.supervisor import Supervisor
from pynq_driver.measure.reproduce.table import Cell, Effort, Table
from pynq_driver.measure.reproduce.timing import FieldOperation, step_cycles
from pynq_driver.papers.ananyi import ADDITION, DOUBLING, assemble
from pynq_driver.papers.ananyi.loader import run_image
from pynq_driver.scheduler import Schedule, run
from pynq_driver.scheduler.images import ImageLayout
from pynq_driver.scheduler.steps import Action

TABLE_8 = {
    "add": (11, 11, 11, 13, 13),
    "subtract": (11, 11, 11, 13, 13),
    "multiply": (56, 56, 56, 148, 285),
    "invert": (3072, 3584, 4096, 6144, 8336),
    "read or write": (6, 7, 8, 12, 17),
    "fetch and decode": (6, 6, 6, 6, 6),
}
_TABLE_16_US = {
    ("jacobian", Action.DOUBLE): (22.95, 23.85, 24.75, 49.50, 84.83),
    ("jacobian", Action.ADD): (25.25, 26.15, 27.05, 56.30, 98.48),
    ("affine", Action.DOUBLE): (90.25, 103.70, 117.15, 180.55, 252.30),
    ("affine", Action.ADD): (87.00, 100.30, 113.60, 174.00, 241.58),
}
"""The thesis prints these with the names of the coordinates swapped."""
TABLE_16 = {name: tuple(round(40 * us) for us in row) for name, row in _TABLE_16_US.items()}
_TABLE_17_MS = {
    "jacobian": (6.83, 8.27, 9.79, 29.81, 69.84),
    "affine": (25.68, 34.46, 44.53, 102.74, 194.38),
}
TABLE_17 = {name: tuple(round(40_000 * ms) for ms in row) for name, row in _TABLE_17_MS.items()}
_TABLE_12_SPEED_UP = (2.31, 2.71, 6.30, 6.92, 1.03)
_NAMES = tuple(f"P-{prime.bits}" for prime in PRIMES)
STEPS: dict[str, FieldOperation] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "invert": lambda x, _: x.inverse(),
}
_INSTRUCTIONS = {"add": "ADD 0, 0, 0", "subtract": "SUB 0, 0, 0", "multiply": "MULT 0, 0, 0"}
_LISTINGS = {Action.DOUBLE: DOUBLING, Action.ADD: ADDITION}
_Row = tuple[Cell, ...]


def tables(effort: Effort) -> Iterator[Table]:
    """Tables 8, 16 and 17, what register A saves, and Tables 12 and 9."""
    with (
        closing(open_supervisor(effort.backend, ANANYI, None)) as machine,
        closing(open_supervisor(effort.backend, NIST, None)) as nist,
    ):
        yield operations(machine, nist, effort.samples)
        yield point_operations(machine)
        yield from point_multiplication(machine, nist)
    yield reduction()
    if effort.synthesis:
        yield _area()


def _for_each_curve(figure: Callable[[Curve], float]) -> list[int]:
    return [round(figure(get_curve(name))) for name in _NAMES]


def _image_cycles(machine: Supervisor, curve: Curve, listing: str, **values: int) -> int:
    run_image(machine, assemble(listing, curve, **values).words)
    return machine.tally.cycles


def _added_cycles(machine: Supervisor, curve: Curve, line: str, x: int = 3) -> int:
    """What one more instruction takes, with x in register A and in the memory."""
    before = "ADD X, ZERO, 0\n"
    with_it, without = (
        _image_cycles(machine, curve, before + each, X=x, ZERO=0) for each in (line, "")
    )
    return with_it - without


def operations(machine: Supervisor, nist: Supervisor, samples: int) -> Table:
    """Table 8."""

    def each(line: str) -> list[int]:
        return _for_each_curve(lambda curve: _added_cycles(machine, curve, line))

    def less(cycles: Iterable[int], others: Iterable[int]) -> list[int]:
        return list(map(operator.sub, cycles, others))

    def operands(curve: Curve) -> list[int]:
        return [random.Random(seed).randrange(1, curve.p) for seed in range(samples)]

    fetch = each("JUMP 3")
    rows: list[_Row] = []
    for name, line in _INSTRUCTIONS.items():
        on_nist = (step_cycles(nist, prime.value, STEPS[name], 3, 5) for prime in PRIMES)
        rows += [
            (name, "thesis", *TABLE_8[name]),
            (name, "ananyi", *less(each(line), fetch)),
            (name, "nist", *on_nist),
        ]
    longest = (
        instruction_cycles(assemble("INV 0, 0", name).words[1], longest_inversion(prime))
        for name, prime in zip(_NAMES, PRIMES, strict=True)
    )
    inversions = _for_each_curve(
        lambda curve: mean(_added_cycles(machine, curve, "INV 0, 0", x) for x in operands(curve))
    )
    invert = STEPS["invert"]
    on_nist_mean = _for_each_curve(
        lambda curve: mean(step_cycles(nist, curve.p, invert, x, 1) for x in operands(curve))
    )
    in_register = each(_INSTRUCTIONS["add"])
    rows += [
        ("invert", "thesis, worst case", *TABLE_8["invert"]),
        ("invert", "ananyi, counted bound", *less(longest, fetch)),
        ("invert", "ananyi, mean", *less(inversions, fetch)),
        ("invert", "nist, mean", *on_nist_mean),
        ("read or write", "thesis", *TABLE_8["read or write"]),
        ("read", "ananyi", *less(each("ADD X, ZERO, 0"), in_register)),
        ("write", "ananyi", *less(each("ADD 0, 0, X"), in_register)),
        ("fetch and decode", "thesis", *TABLE_8["fetch and decode"]),
        ("fetch and decode", "ananyi", *fetch),
    ]
    return Table(
        "Ananyi, Table 8: cycles of each operation",
        ("operation", "source", *_NAMES),
        rows,
        f"Ours are simulated, but for the bound. Each mean is over {samples}. Fetch and decode is "
        "what a JUMP takes. nist has no fetch and no transfer to add to its figures.",
    )


def typical_schedule(curve: Curve, coordinates: str, core: Core = NIST) -> Schedule:
    """The binary method on a scalar of m bits, every second one of them set."""
    k = (2 << curve.p.bit_length()) // 3
    # The thesis adds an affine point to a Jacobian one.
    system = "mixed" if coordinates == "jacobian" else coordinates
    return Schedule.of(curve, [k], core, method="binary-lr", coordinates=system)


def _counted(schedule: Schedule, action: Action, use_register: bool = True) -> int:
    """One step's cycles, with an inversion at its longest."""
    step = next(step for step in reversed(schedule.steps) if step.action is action)
    if use_register:
        return schedule.cycles_of(step)
    return ImageLayout([step], schedule.curve, "unit", use_register=False).cycles_of(step)


def counted_cycles(schedule: Schedule, use_register: bool = True) -> int:
    """As Table 17 counts: m doublings and m/2 additions, each inversion at its longest."""
    doubling, addition = (_counted(schedule, each, use_register) for each in _LISTINGS)
    bits = schedule.curve.p.bit_length()
    return bits * doubling + bits * addition // 2


def _listing_cycles(machine: Supervisor, curve: Curve, listing: str) -> int:
    (x, y), half = curve.generator, (curve.p + 1) // 2
    values = {"X1": x, "Y1": y, "Z1": 2, "X2": x, "Y2": y, "T4": half}
    return _image_cycles(machine, curve, listing, **values) - _image_cycles(machine, curve, "")


def point_operations(machine: Supervisor) -> Table:
    """Table 16."""
    rows: list[_Row] = []
    curves = list(map(get_curve, _NAMES))
    for (coordinates, action), published in TABLE_16.items():
        name = f"{coordinates} {action.value}"
        ours, nist = (
            [typical_schedule(curve, coordinates, core) for curve in curves]
            for core in (ANANYI, NIST)
        )
        rows.append((name, "thesis", *published))
        if coordinates == "jacobian":
            listed = (_listing_cycles(machine, curve, _LISTINGS[action]) for curve in curves)
            rows.append((name, "ananyi, its listing, simulated", *listed))
        rows += [
            (name, "ananyi without A, counted", *(_counted(each, action, False) for each in ours)),
            (name, "ananyi, counted", *(_counted(each, action) for each in ours)),
            (name, "nist, counted", *(_counted(each, action) for each in nist)),
        ]
    return Table(
        "Ananyi, Table 16: cycles of a point operation",
        ("operation", "source", *_NAMES),
        rows,
        "The thesis does not use register A, and its names for the two systems are swapped back "
        "here. The counted rows are the scheduler's formulas. Like the thesis, they take each "
        "inversion at its worst.",
    )


def _transfer_cycles(program: ImageProgram) -> int:
    """An instruction's operands are read together, and then its result is written."""
    fields = map(INSTRUCTION.unpack, program.instructions)
    moves = sum(
        ({each["operand1"], each["operand2"]} != {REGISTER}) + (each["result"] != REGISTER)
        for each in fields
    )
    return moves * value_words(program.prime)


def _on_the_machine(machine: Supervisor, schedule: Schedule, use_register: bool) -> tuple[int, int]:
    """The cycles of a whole kP, and those of them that move values."""
    programs = list(schedule.images(use_register=use_register))
    with machine.call() as tally:
        assert isinstance(machine.coprocessor, ImageDriver)
        saved = machine.coprocessor.run_images(programs, tally)
    assert saved and schedule.curve.contains((saved["x"], saved["y"]))
    return machine.tally.cycles, sum(map(_transfer_cycles, programs))


def point_multiplication(machine: Supervisor, nist: Supervisor) -> Iterator[Table]:
    """Table 17, and what register A saves in the same runs."""

    def on_nist(schedule: Schedule) -> int:
        run(nist, schedule, [schedule.curve.generator])
        return nist.tally.cycles

    rows: list[_Row] = []
    gains: list[_Row] = []
    for name, published in TABLE_17.items():
        ours, others = (
            [typical_schedule(get_curve(curve), name, core) for curve in _NAMES]
            for core in (ANANYI, NIST)
        )
        without, with_a = (
            [_on_the_machine(machine, each, used) for each in ours] for used in (False, True)
        )
        wide = list(map(on_nist, others))
        rows += [
            (name, "thesis", *published),
            (name, "ananyi without A, counted", *(counted_cycles(each, False) for each in ours)),
            (name, "ananyi without A, simulated", *(cycles for cycles, _ in without)),
            (name, "ananyi, simulated", *(cycles for cycles, _ in with_a)),
            (name, "nist, counted", *map(counted_cycles, others)),
            (name, "nist, simulated", *wide),
        ]
        slow = [cycles for cycles, _ in without]
        shares = {
            "in transfers, without A": [moving / cycles for cycles, moving in without],
            "in transfers, with A": [moving / cycles for cycles, moving in with_a],
            "saved by A": [1 - a[0] / b for a, b in zip(with_a, slow, strict=True)],
            "saved by nist": [1 - a / b for a, b in zip(wide, slow, strict=True)],
        }
        gains += [(name, what, *(f"{x:.0%}" for x in row)) for what, row in shares.items()]
    yield Table(
        "Ananyi, Table 17: cycles of kP",
        ("coordinates", "source", *_NAMES),
        rows,
        "The thesis and the counted rows take m doublings and m/2 additions, each inversion at its "
        "worst, and no final one. A simulated run is a whole kP, for k = 1010... of m bits.",
    )
    yield Table(
        "Ananyi, section 5.2.2: the gain from register A, as shares of the simulated kP's cycles",
        ("coordinates", "share", *_NAMES),
        gains,
        "The thesis puts transfers at 20 to 40% of the time, and expects the registers to remove "
        "much of that. Savings are against the run without A. Transfers are counted.",
    )


def _terms(prime: NistPrime) -> int:
    """P-521's third term is for over-long factors, which the thesis does not have."""
    return len(prime.added + prime.subtracted) - (prime.factor_bits > prime.bits)


def reduction() -> Table:
    """Table 12."""
    tree = [reducer_stages(prime) for prime in PRIMES]
    chained = [(_terms(prime) - 1) * adder_stages(prime) for prime in PRIMES]
    return Table(
        "Ananyi, Table 12: the reduction tree against modular adders",
        ("", *_NAMES),
        [
            ("tree, cycles", *tree),
            ("modular adder, cycles", *chained),
            ("speed-up, ours", *(slow / fast for slow, fast in zip(chained, tree, strict=True))),
            ("speed-up, thesis", *_TABLE_12_SPEED_UP),
        ],
        "Counted from the stages that the units declare, with no register read on either side. "
        "The modular adder takes one addition for each term after the first.",
    )


def _area() -> Table:
    from hw.units.ananyi.reducer import Reducer
    from overlay.report import Report, report, report_unit, synthesize
    from overlay.wrapper import convert

    def unit(op: Op) -> Report:
        return report_unit(NIST.units[NIST.unit_index(op)], NIST)

    blocks = [
        ("adder and subtractor", 3193, 40.87, unit(Op.ADD)),
        ("reduction tree", 8420, 40.43, synthesize(convert(Reducer(), "unit"), "unit")),
        ("modular multiplier", 12537, 40.47, unit(Op.MUL)),
        ("inverter", 10169, 41.05, unit(Op.INVERT)),
        ("processor: ananyi", 22526, 40.33, report(ANANYI)),
        ("processor: nist", None, None, report(NIST)),
    ]
    return Table(
        "Ananyi, Table 9: area and clock",
        ("block", "thesis, slices", "LUTs", "DSPs", "thesis, MHz", "MHz"),
        [
            (name, slices, ours.luts, ours.dsps, mhz, round(ours.clock_mhz, 1))
            for name, slices, mhz, ours in blocks
        ],
        "Ours are estimates for the XC7Z020. A Virtex-II Pro slice holds two 4-input LUTs.",
    )

"""The tables of Ananyi's thesis, beside the same figures for the `nist` core."""

import operator
import random
from collections.abc import Iterator
from contextlib import closing
from statistics import mean

from hw.spec.cores.nist import NIST
from hw.spec.isa import Op
from hw.spec.unit import Modulus
from hw.spec.units.ananyi import reducer_stages
from hw.spec.units.nist_primes import PRIMES, NistPrime
from overlay.report import Report, report, report_unit, synthesize
from pynq_driver.curves import Curve, get_curve
from pynq_driver.device.selection import open_supervisor
from pynq_driver.measure.reproduce.table import Effort, Table
from pynq_driver.measure.reproduce.timing import FieldOperation, step_cycles
from pynq_driver.scheduler import Schedule, run
from pynq_driver.scheduler.steps import Action
from pynq_driver.supervisor import Supervisor

TABLE_8 = {
    "add": (11, 11, 11, 13, 13),
    "subtract": (11, 11, 11, 13, 13),
    "multiply": (56, 56, 56, 148, 285),
    "invert": (3072, 3584, 4096, 6144, 8336),
}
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


def tables(effort: Effort) -> Iterator[Table]:
    with closing(open_supervisor(effort.backend, NIST, None)) as supervisor:
        yield _operations(supervisor, effort.samples)
        yield _point_multiplication(supervisor)
        yield _reduction(supervisor)
    if effort.synthesis:
        yield _area()


def longest_inversion(prime: NistPrime) -> int:
    behaviour = NIST.behaviour(Op.INVERT, NIST.setups(Modulus(prime.value, prime.bits)))
    assert behaviour is not None and behaviour.longest is not None
    return behaviour.longest


def typical_schedule(curve: Curve, coordinates: str) -> Schedule:
    """The binary method on a scalar of m bits, every second one of them set."""
    k = (2 << curve.p.bit_length()) // 3
    # The thesis adds an affine point to a Jacobian one.
    system = "mixed" if coordinates == "jacobian" else coordinates
    return Schedule.of(curve, [k], NIST, method="binary-lr", coordinates=system)


def counted_cycles(schedule: Schedule) -> int:
    """As Table 17 counts: m doublings and m/2 additions, each inversion at its longest."""
    steps = {step.action: step for step in schedule.steps}
    doubling, addition = (schedule.cycles_of(steps[each]) for each in (Action.DOUBLE, Action.ADD))
    bits = schedule.curve.p.bit_length()
    return bits * doubling + bits * addition // 2


def _operations(supervisor: Supervisor, samples: int) -> Table:
    draw = random.Random(0).randrange
    rows: list[tuple[str | int, ...]] = []
    for name, step in STEPS.items():
        varies = name == "invert"
        ours = [
            mean(
                step_cycles(supervisor, p, step, draw(1, p), draw(1, p))
                for _ in range(samples if varies else 1)
            )
            for p in (prime.value for prime in PRIMES)
        ]
        rows.append((name, "thesis, worst case" if varies else "thesis", *TABLE_8[name]))
        if varies:
            rows.append((name, "ours, upper bound", *map(longest_inversion, PRIMES)))
        rows.append((name, "ours, mean" if varies else "ours", *map(round, ours)))
    return Table(
        "Ananyi, Table 8: cycles of each operation",
        ("operation", "source", *_NAMES),
        rows,
        "Ours are simulated, and include reading the operands and writing the result.",
    )


def _point_multiplication(supervisor: Supervisor) -> Table:
    rows: list[tuple[str | int, ...]] = []
    for coordinates, published in TABLE_17.items():
        schedules = [typical_schedule(get_curve(name), coordinates) for name in _NAMES]
        simulated = []
        for schedule in schedules:
            run(supervisor, schedule, [schedule.curve.generator])
            simulated.append(supervisor.tally.cycles)
        rows += [
            (coordinates, "thesis", *published),
            (coordinates, "ours, counted alike", *map(counted_cycles, schedules)),
            (coordinates, "ours, simulated", *simulated),
        ]
    return Table(
        "Ananyi, Table 17: cycles of kP",
        ("coordinates", "source", *_NAMES),
        rows,
        "The thesis counts m doublings and m/2 additions, each inversion at its worst, and no "
        "final one. The simulated run is a whole kP, for k = 1010... of m bits.",
    )


def _reduction(supervisor: Supervisor) -> Table:
    tree = [reducer_stages(prime) for prime in PRIMES]
    chained = []
    for prime in PRIMES:
        # P-521's third term is for over-long factors, which the thesis does not have.
        terms = len(prime.added + prime.subtracted) - (prime.factor_bits > prime.bits)
        chained.append((terms - 1) * step_cycles(supervisor, prime.value, operator.add, 1, 1))
    speed_up = [round(slow / fast, 2) for slow, fast in zip(chained, tree, strict=True)]
    return Table(
        "Ananyi, Table 12: the reduction tree against modular adders",
        ("", *_NAMES),
        [
            ("tree, cycles", *tree),
            ("modular adder, cycles", *chained),
            ("speed-up, ours", *speed_up),
            ("speed-up, thesis", *_TABLE_12_SPEED_UP),
        ],
        "The modular adder is charged one simulated addition for each term after the first.",
    )


def _area() -> Table:
    from hw.units.ananyi.reducer import Reducer
    from overlay.wrapper import convert

    def unit(op: Op) -> Report:
        return report_unit(NIST.units[NIST.unit_index(op)], NIST)

    blocks = [
        ("adder and subtractor", 3193, 40.87, unit(Op.ADD)),
        ("reduction tree", 8420, 40.43, synthesize(convert(Reducer(), "unit"), "unit")),
        ("modular multiplier", 12537, 40.47, unit(Op.MUL)),
        ("inverter", 10169, 41.05, unit(Op.INVERT)),
        ("processor", 22526, 40.33, report(NIST)),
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

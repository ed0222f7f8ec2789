"""Hu's Tables 1 and 5, beside the `sm2` core's figures."""

import random
from collections.abc import Iterator
from statistics import mean

from hw.spec.cores.sm2 import SM2
from hw.spec.isa import Op
from pynq_driver.crypto.curves import get_curve
from pynq_driver.device.selection import open_supervisor
from pynq_driver.engine.compiler.moduli import behaviour_of
from pynq_driver.engine.supervisor import Executable, Supervisor
from pynq_driver.measure.reproduce.table import Effort, Table
from pynq_driver.papers.hu import program

_SCALARS_A_SAMPLE = 8
"""A kP is cheap here, and its cycles spread by about 130."""
_PUBLISHED = {
    "add or subtract": 1,
    "multiply": 5,
    "point addition": 56,
    "point doubling": 40,
    "recode": 120,
    "invert": 540,
    "kP, as the paper counts": 14_242,
}
_NOT_SIMULATED = {
    "add or subtract": "declared issue interval",
    "multiply": "declared issue interval",
    "kP, as the paper counts": "constructed from simulated parts",
}


def tables(effort: Effort) -> Iterator[Table]:
    """Make the paper's tables, with our figures beside its own."""
    scalars = _SCALARS_A_SAMPLE * effort.samples
    supervisor = open_supervisor(effort.backend, SM2, None)
    try:
        ours = mean_cycles(supervisor, scalars)
    finally:
        supervisor.close()
    yield Table(
        "Hu, Table 1: cycles",
        ("Operation", "Published", "sm2", "Ours is"),
        [
            (name, _PUBLISHED.get(name), round(cycles), _NOT_SIMULATED.get(name, "simulated"))
            for name, cycles in ours.items()
        ],
        f"Means over {scalars} seeded scalars. The paper counts the recoding and two inversions, "
        "but not the table of multiples. No job of ours runs that way.",
    )
    if effort.synthesis:
        yield _area(ours["kP, as the paper counts"], ours["kP, the whole job"])


def mean_cycles(supervisor: Supervisor, scalars: int) -> dict[str, float]:
    """Give the mean cycles of each part of a multiplication, over seeded scalars."""
    curve, draw = get_curve("SM2"), random.Random(0).randrange
    samples = [_cycles(supervisor, draw(1, curve.order)) for _ in range(scalars)]
    return {name: mean(sample[name] for sample in samples) for name in samples[0]}


def _cycles(supervisor: Supervisor, k: int) -> dict[str, int]:
    curve = get_curve("SM2")

    start = program.copy("x y z x2 y2", "x1 y1 k x1 y1")

    def job(part: str) -> int:
        code = program.job(SM2, f"{start}\n{part}\n{program.SETTLE}\nSTOP")
        with supervisor.call():
            supervisor.run(Executable(code, program.EXPECTED_CYCLES), k, *curve.generator)
        return supervisor.tally.cycles

    def interval(op: Op) -> int:
        behaviour = behaviour_of(SM2, op, *program.multiplication(SM2).moduli)
        assert behaviour is not None
        return len(behaviour.occupies)

    program.multiply(supervisor, curve, k, curve.generator)
    whole = supervisor.tally.cycles
    empty = job("")
    moving = empty - (job(start) - empty)
    table = job(program.make_table()) - empty
    inversion = job("INVERT k | WAIT\n TAKE k") - empty
    return {
        "add or subtract": interval(Op.ADD),
        "multiply": interval(Op.MUL),
        "point addition": job(program.ADD) - empty,
        "point doubling": job(program.DOUBLE) - empty,
        "recode": job("RECODE k | WAIT\n TAKE k") - empty,
        "invert": inversion,
        # Ours inverts once at the end, and once for the table.
        "kP, as the paper counts": whole - moving - table + inversion,
        "table of multiples": table,
        "kP, the whole job": whole,
    }


def _area(constructed: float, whole: float) -> Table:
    from overlay.report import report

    ours = report(SM2)
    return Table(
        "Hu, Tables 3 and 5: area and clock",
        (
            "Design",
            "LUTs",
            "Flip-flops",
            "DSPs",
            "BRAM36",
            "MHz",
            "Paper's count, ms",
            "Whole kP, ms",
        ),
        [
            ("published, Virtex-6", 27_655, 11_911, 80, None, 38.045, 0.37, None),
            (
                "sm2, estimated",
                ours.luts,
                ours.flip_flops,
                ours.dsps,
                ours.brams,
                ours.clock_mhz,
                *(cycles / ours.clock_mhz / 1000 for cycles in (constructed, whole)),
            ),
        ],
        "The published LUTs are Table 5's; Table 3 has 27,662.",
    )

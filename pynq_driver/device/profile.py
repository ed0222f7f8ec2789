"""Where a call's cycles go on a core."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from hw.spec.core import Core
from hw.spec.jobs import FINISH_CYCLES
from pynq_driver.common import display
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas.routines import multiply
from pynq_driver.crypto.schemes.dsa.fabric_routines import verifying_message
from pynq_driver.crypto.schemes.dsa.messages import LONGEST_SHORT, blocks_for, core_can_hash
from pynq_driver.crypto.schemes.ecdh.routines import exchange
from pynq_driver.crypto.schemes.families import curve_family
from pynq_driver.crypto.schemes.hashes import choose_hash
from pynq_driver.crypto.schemes.slot_stage import key_in_slot
from pynq_driver.device.assistance import assistant_for
from pynq_driver.engine.compiler.cache import compile_routine
from pynq_driver.engine.compiler.profile import timeline
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor import Supervisor
from pynq_driver.engine.supervisor.estimate import block_cycles, window_cycles
from pynq_driver.engine.supervisor.routes import fits
from pynq_driver.errors import InvalidArgument

_OPERATIONS = ("sign", "verify", "exchange", "multiply")


@dataclass(frozen=True)
class Profile:
    """Read from the compiled programs, which take the same cycles for every input."""

    cycles: int
    phases: Mapping[str, int]
    """What the processor does in each of those cycles."""
    busy: Mapping[str, int]
    """For each unit, the cycles in which it could start nothing else."""

    def occupancy(self, unit: str) -> float:
        """Give the share of the cycles in which a unit is busy."""
        return self.busy[unit] / self.cycles

    def _rows(self) -> dict[str, int]:
        busy = {f"{unit} busy": cycles for unit, cycles in self.busy.items()}
        return {"all": self.cycles, **self.phases, **busy}

    def __str__(self) -> str:
        rows = [
            (name, f"{cycles:,} cycles", f"{cycles / self.cycles:.1%}")
            for name, cycles in self._rows().items()
        ]
        return display.columns(rows, "left", "right", "right")

    def _repr_html_(self) -> str:
        rows = ((name, each, f"{each / self.cycles:.1%}") for name, each in self._rows().items())
        return display.table("Where the cycles go", ("", "Cycles", "Share"), rows)


def profile(
    core: Core, operation: str, curve: Curve, jobs: int | None, message_bytes: int
) -> Profile:
    """One call, or a batch of `jobs` with the simulated memory's latency."""
    if operation not in _OPERATIONS:
        raise InvalidArgument(f"unknown operation {operation!r}: choose {', '.join(_OPERATIONS)}")
    if jobs is not None and jobs < 1:
        raise InvalidArgument("jobs must be at least 1")
    if message_bytes < 0:
        raise InvalidArgument("message_bytes cannot be negative")
    scheme = curve_family(curve).signature
    formulas = scheme.sign.masked, scheme.verify, exchange.masked, multiply.masked
    routine = formulas[_OPERATIONS.index(operation)](curve)
    if assistant_for(routine, core):
        raise InvalidArgument(
            f"{operation} is not one fixed program on the {core.name} core: "
            "run it, and read last_run"
        )
    if core.hashes and not curve.binary:
        in_fabric = _in_fabric(operation, curve, bool(jobs), message_bytes)
        if in_fabric and fits(in_fabric, core, core.contexts if jobs else 1):
            routine = in_fabric
    return profile_routine(core, routine, jobs)


def _in_fabric(operation: str, curve: Curve, batch: bool, message_bytes: int) -> Routine | None:
    """The routine that a call with default options takes instead, on a core that hashes."""
    scheme, hash = curve_family(curve).signature, choose_hash(None, curve)
    hashes = batch and core_can_hash(hash, scheme.owner(curve, None))
    blocks = blocks_for(message_bytes) if hashes and message_bytes <= LONGEST_SHORT else 0
    if operation == "sign":
        return scheme.sign_in_slot(
            curve, blocks, 0 if blocks else min(hash.size, curve.order_bytes)
        )
    if operation == "verify" and blocks:
        return verifying_message(scheme.verify, curve, blocks)
    return (
        key_in_slot(exchange.masked(curve), curve.p) if operation == "exchange" and batch else None
    )


def profile_routine(core: Core, routine: Routine, jobs: int | None) -> Profile:
    """The same for any routine that runs wholly on the core."""
    full_blocks, rest = divmod(jobs or 1, Supervisor.BLOCK_JOBS)
    cycles = 0
    phases: Counter[str] = Counter()
    busy: Counter[str] = Counter()
    for size, repeats in ((Supervisor.BLOCK_JOBS, full_blocks), (rest, 1)):
        if not size * repeats:
            continue
        program = compile_routine(routine, core, min(size, core.contexts))
        cycles += repeats * (block_cycles if jobs else window_cycles)(program, core, size)
        for group in program.shape.group_sizes(size):
            spent = timeline(program, core, group)
            phases["issuing"] += repeats * spent.issuing
            phases["waiting for results"] += repeats * spent.waiting_for_results
            phases["waiting for inverses"] += repeats * spent.waiting_for_units
            busy.update({unit: repeats * used for unit, used in spent.busy.items()})
        closing = program.shape.closing_cycles(core, block=bool(jobs))
        phases["wiping"] += repeats * (closing - FINISH_CYCLES)
    phases["moving jobs"] = cycles - sum(phases.values())
    return Profile(cycles, dict(phases), dict(busy))

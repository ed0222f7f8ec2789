"""`check_core`: tries a core as a whole, from its units' hardware up to signatures."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from hw.check import UnitBench, check_unit
from hw.check.moduli import as_modulus, moduli_of_length, special_moduli
from hw.check.unit import check_results, operations_of
from hw.spec.core import Core
from hw.spec.errors import BriefError, DesignError
from hw.spec.isa import MODULUS_SLOTS
from hw.spec.polynomials import field_size
from hw.spec.unit import Modulus
from overlay.tools import progress
from pynq_driver.common import display
from pynq_driver.common.arguments import one_of
from pynq_driver.common.named_cores import get_core
from pynq_driver.crypto.curves import Curve, curve_names, get_curve
from pynq_driver.device import Device, connect
from pynq_driver.engine.compiler.evaluate import evaluate
from pynq_driver.engine.compiler.language import Field, Word, trace
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor.jobs import pack_values, pieces, unpack_result
from pynq_driver.errors import Error, InvalidProgram

_WIDEST_FOR_AMARANTH = 64
_TOY = Curve(p=251, a=1, b=4, generator=(0, 2), order=271, name="toy")
"""For a core that is too narrow for any named curve."""


class CoreMismatch(BriefError, AssertionError):
    """A core does not do what its description claims."""


@dataclass(frozen=True, repr=False)
class CoreReport:
    """What `check_core` tried on a core that passed."""

    core: Core
    backend: str
    """Where the whole core's hardware ran."""
    widths: tuple[int, ...]
    """The lengths in bits of the moduli that were tried."""
    in_software: dict[str, dict[str, tuple[str, ...]]]
    """For each curve and each of its operations, the parts that fall to the host."""

    def __repr__(self) -> str:
        runs = groupby(enumerate(self.widths), lambda pair: pair[1] - pair[0])
        spans = ([width for _, width in run] for _, run in runs)
        widths = ", ".join(" to ".join(map(str, sorted({run[0], run[-1]}))) for run in spans)
        lines = [
            f"The {self.core.name} core passed on {self.backend}, with moduli of {widths} bits."
        ]
        for curve, operations in self.in_software.items():
            left = [f"{name}: {', '.join(parts)}" for name, parts in operations.items() if parts]
            where = f"the host does a part ({'; '.join(left)})" if left else "all on the core"
            lines.append(f"  {curve}: {where}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return display.listing("", repr(self))


def check_core(
    core: str | Core,
    *,
    moduli: Iterable[int | Modulus] = (),
    curves: Iterable[str | Curve] | None = None,
    backend: str | None = None,
    seed: int = 0,
) -> CoreReport:
    """Try a core as a whole, and raise on the first thing that is wrong.

    It tries moduli of every length that the core claims, and any further `moduli`, and signs on
    `curves`, by default all that it serves. The hardware runs on `backend`: by default "amaranth"
    up to a width of 64 bits, and "rtl" above. Raises `UnitMismatch` or `CoreMismatch`.
    """
    core, draw = get_core(core), random.Random(seed)
    default = "amaranth" if core.width <= _WIDEST_FOR_AMARANTH else "rtl"
    backend = one_of("backend", backend or default, ("amaranth", "rtl"))
    served = _moduli(core, moduli)
    # More than there are slots, so that each slot is written again while it holds another.
    spread = _spread(served, MODULUS_SLOTS + 1)
    with connect("model", core, allow_variable_time=True) as model:
        with progress("Checking the declarations at every width"):
            for modulus in served:
                _check_jobs([model], modulus, draw, thorough=modulus in spread)
        with progress("Checking each unit's hardware"):
            _check_units(core, served if backend == "amaranth" else spread, draw)
        with progress("Signing on each curve"):
            in_software = _check_curves(model, curves, draw)
    with (
        connect("model", core, allow_variable_time=True) as model,
        connect(backend, core, allow_variable_time=True) as hardware,
        progress(f"Checking the model against {backend}"),
    ):
        for modulus in served if backend == "rtl" else ():
            _check_jobs([model, hardware], modulus, draw, thorough=False)
        for modulus in spread:
            _check_jobs(
                [model, hardware], modulus, draw, thorough=True, secret=modulus is spread[0]
            )
    widths = sorted({each.value.bit_length() for each in served})
    return CoreReport(core, backend, tuple(widths), in_software)


def _moduli(core: Core, given: Iterable[int | Modulus]) -> list[Modulus]:
    """Those that the core serves, from the smallest up."""
    extra = [as_modulus(each, core) for each in given]
    for modulus in extra:
        try:
            core.setups(modulus)
        except ValueError as error:
            raise DesignError(str(error)) from None
    by_length = [list(moduli_of_length(core, bits)) for bits in range(2, core.modulus_bits + 1)]
    usual = [modulus for each in by_length for modulus in each]
    served = sorted({*extra, *usual, *special_moduli(core)}, key=lambda each: each.value)
    if not served:
        raise CoreMismatch(
            f"the {core.name} core serves no modulus that was tried: name its own in `moduli`"
        )
    # A core for one special prime makes no claim about the others.
    if len(usual) > 2 and (longest := served[-1].value.bit_length()) < core.modulus_bits:
        raise CoreMismatch(
            f"the {core.name} core's modulus_bits is {core.modulus_bits}, but its units refuse "
            f"every modulus above {longest} bits"
        )
    return served


def _spread(moduli: Sequence[Modulus], count: int) -> list[Modulus]:
    """The largest first, and then others down to the smallest."""
    last = len(moduli) - 1
    return list(dict.fromkeys(moduli[last - last * at // (count - 1)] for at in range(count)))


def _check_units(core: Core, moduli: Sequence[Modulus], draw: random.Random) -> None:
    for unit in core.units:
        bench = UnitBench(unit, core)
        usable = [each for each in moduli if operations_of(bench.plan(each))]
        for modulus in usable:
            check_results(bench, modulus, 2, draw)
        if usable:
            widest = max(usable, key=lambda each: each.value)
            check_unit(unit, widest, core=core, samples=2, seed=draw.getrandbits(32))


def _formula(modulus: Modulus, inverts: bool, secret: bool) -> Routine:
    def formula(*words: Word) -> list[Word]:
        a, b, c = map(Field(modulus.value), words)
        fused, product = a * b + c, (a - b) * (a + c)
        last = product * fused - c
        return [each.residue() for each in (fused, last.inverse() if inverts else last)]

    bits = modulus.plain_bits
    return trace(formula, name="a formula of the check", inputs=3, bits=bits, secret=secret)


def _check_jobs(
    devices: Sequence[Device],
    modulus: Modulus,
    draw: random.Random,
    *,
    thorough: bool,
    secret: bool = False,
) -> None:
    """Each device must give what integers give, and all must take the same cycles.

    A thorough check also inverts, and runs a block that fills every context.
    """
    core, size = devices[0].core, field_size(modulus.value)
    assert core is not None
    routine, where = _formula(modulus, thorough, secret), _described(modulus)
    rows = [(size - 1, size - 2, (1 << modulus.plain_bits) - 1)]
    rows += [tuple(draw.randrange(size) for _ in "abc") for _ in range(core.contexts)]  # type: ignore[misc]
    for group in (rows[:1], rows[1:]) if thorough else (rows[:1], rows[1:2]):
        jobs = b"".join(pack_values(row, routine.words) for row in group)
        wanted = [tuple(evaluate(routine, row)) for row in group]
        cycles = {}
        for device in devices:
            supervisor = device._supervisor
            try:
                if len(group) == 1:
                    found = [supervisor.run(routine, *group[0])]
                else:
                    results = supervisor.run_block(routine, jobs)
                    each = pieces(results, len(results) // len(group))
                    found = [unpack_result(result, routine.words) for result in each]
            except Error as error:
                raise CoreMismatch(f"{where}, {device.backend} fails: {error}") from error
            for context, (row, one, other) in enumerate(zip(group, found, wanted, strict=True)):
                if tuple(one) != other:
                    raise CoreMismatch(
                        f"{where}, {device.backend} gives {one.values} for the inputs {row} in "
                        f"context {context}, and integers give {other[1]}"
                    )
            cycles[device.backend] = device.last_run and device.last_run.cycles
        if len(set(cycles.values())) > 1:
            raise CoreMismatch(f"{where}, the model and the hardware take other cycles: {cycles}")


def _described(modulus: Modulus) -> str:
    return f"with the {modulus.value.bit_length()}-bit modulus {modulus.value:#x}"


def _check_curves(
    model: Device, curves: Iterable[str | Curve] | None, draw: random.Random
) -> dict[str, dict[str, tuple[str, ...]]]:
    if curves is None:
        named = [name for name in curve_names() if model.serves(name)]
        curves = named or [_TOY] * model.serves(_TOY)
    found = {}
    for curve in map(get_curve, curves):
        try:
            found[curve.name] = _check_curve(model, curve, draw.randrange(1, curve.order - 1))
        except Error as error:
            verb = "cannot run" if isinstance(error, InvalidProgram) else "fails on"
            raise CoreMismatch(f"the core {verb} the curve {curve.name}: {error}") from error
    return found


def _check_curve(model: Device, curve: Curve, d: int) -> dict[str, tuple[str, ...]]:
    """Hold the model to software, and give what each operation left to the host."""
    key, on_host = model.private_key(curve, d), connect("software").private_key(curve, d)
    public, peer, message = key.public_key(), on_host.public_key(), b"a message"
    signature = on_host.sign(message)
    checks = {
        "sign": lambda: peer.verify_many([key.sign(message)], [message]) == [True],
        "verify": lambda: public.verify_many([signature], [message]) == [True],
        "exchange": lambda: key.exchange(public) == on_host.exchange(peer),
    }
    parts = {}
    for name, agrees in checks.items():
        if not agrees():
            raise CoreMismatch(f"on the curve {curve.name}, {name} disagrees with software")
        assert model.last_run is not None
        parts[name] = tuple(model.last_run.in_software)
    return parts

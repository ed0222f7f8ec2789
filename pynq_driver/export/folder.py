"""The files of an export."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from hw.spec.core import Core
from hw.spec.image_core import require_bundles
from overlay.verilog import module_name, verilog
from pynq_driver import __version__
from pynq_driver.crypto.curves import Curve
from pynq_driver.custom.program import Program
from pynq_driver.errors import InvalidArgument
from pynq_driver.export import c_source, reference
from pynq_driver.export.programs import all_of, built_in, c_name, from_user
from pynq_driver.export.vectors import curve_vectors, short_vectors

_WRITTEN = Path(__file__).with_name("files")
_COPIED = (
    *("ecc.h", "ecc.c", "example.c", "simulation.h", "simulation.cpp"),
    *("Makefile", "testbench.v", "fusesoc.core", "README.md"),
)


def export_files(
    core: Core, curves: Sequence[Curve], programs: Sequence[tuple[str, Program]] = ()
) -> dict[str, str]:
    """Give each file's name and text. The example takes the first curve by default."""
    try:
        require_bundles(core)
    except ValueError as error:
        raise InvalidArgument(f"there is no C driver for this core: {error}") from None
    jobs = {curve: built_in(curve, core) for curve in curves}
    others = [from_user(name, program) for name, program in programs]
    names = [each.name for each in others]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InvalidArgument(f"two programs would both be ecc_{twice} in C: rename one's file")
    top, vectors = module_name(core), {"vectors.hex": short_vectors(core, curves[0])}
    for curve, own in jobs.items():
        vectors[f"vectors_{c_name(curve.name)}.hex"] = curve_vectors(core, curve, own)
    values = {
        "TOP": top,
        "VERSION": __version__,
        "CLOCK": f"{core.clock_mhz:.0f}",
        "MOST_STEPS": max(map(len, vectors.values())),
        "MOST_CYCLES": max(each.time_out for each in all_of(jobs)),
        "MODULI": "\n\n".join(reference.moduli_section(core)),
        "JOBS": "\n\n".join(reference.jobs_section(all_of(jobs, others))),
    }
    files = {name: _filled((_WRITTEN / name).read_text("utf-8"), values) for name in _COPIED}
    files[f"{top}.core"] = files.pop("fusesoc.core")
    return files | {
        f"{top}.v": verilog(core),
        "ecc_registers.h": c_source.registers_header(core),
        "ecc_programs.h": c_source.programs_header(jobs, others),
        "ecc_programs.c": c_source.programs_source(core, jobs, others),
        **{name: "".join(f"{line}\n" for line in lines) for name, lines in vectors.items()},
    }


def _filled(text: str, values: Mapping[str, object]) -> str:
    for name, value in values.items():
        text = text.replace(f"@{name}@", str(value))
    return text

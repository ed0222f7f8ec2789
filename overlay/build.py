"""Writes an overlay's sources to a directory, and has Vivado make the bitstream from them."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from hw.spec.core import Core
from overlay import tcl
from overlay.blocks import find_blocks
from overlay.design import Design
from overlay.errors import ToolError
from overlay.files import holds_data, write_unless_same
from overlay.hwh import hwh
from overlay.verilog import module_name, verilog
from overlay.vivado import run_vivado


def write_ip(core: Core, out: Path, force: bool) -> list[Path]:
    """Write the block alone, for a user's own design."""
    name = module_name(core)
    files = {out / f"{name}.v": verilog(core), out / f"{name}_ip.tcl": tcl.ip_script(core)}
    _refuse_to_lose(_changed(files), force)
    return _write(files, force)


def write_overlay(design: Design, out: Path, force: bool) -> list[Path]:
    """Write all that Vivado needs, and the `.hwh`."""
    stem = out / design.name
    files = {
        stem.with_suffix(".v"): verilog(design.core),
        stem.with_suffix(".hwh"): hwh(design),
        stem.with_suffix(".xdc"): tcl.constraints(design),
        stem.with_suffix(".tcl"): tcl.build_script(design),
    }
    bitstream = stem.with_suffix(".bit")
    if bitstream.exists() and (slower := _settled_for(design, stem.with_suffix(".hwh"))):
        files[stem.with_suffix(".hwh")] = hwh(slower)
    changed = _changed(files)
    if changed or not all(path.exists() for path in files):
        # An older bitstream beside the new .hwh would be run at a clock that it was not built for.
        _refuse_to_lose([*changed, bitstream], force)
        bitstream.unlink(missing_ok=True)
    return _write(files, force)


def make_bitstream(
    design: Design, out: Path, force: bool, vivado: str, show: Callable[[str], None]
) -> Path:
    """Run Vivado on what `write_overlay` wrote. A build that fails leaves no bitstream."""
    bitstream = out / f"{design.name}.bit"
    _refuse_to_lose([bitstream, out / tcl.project_directory(design)], force)
    bitstream.unlink(missing_ok=True)
    run_vivado(vivado, bitstream.with_suffix(".tcl"), show)
    if not bitstream.exists():
        raise ToolError(f"Vivado reported no error, but did not write {bitstream}")
    return bitstream


def _settled_for(design: Design, path: Path) -> Design | None:
    """The design at the slower clock that an earlier build wrote into its `.hwh`, if any."""
    try:
        [block] = find_blocks(path, [design.core])
        slower = Design(design.core, design.board, block.built_mhz)
    except (OSError, ValueError):
        return None
    return slower if design.may_slow_down and slower.divisor > design.divisor else None


def _changed(files: Mapping[Path, str]) -> list[Path]:
    return [
        path for path, text in files.items() if path.exists() and path.read_bytes() != text.encode()
    ]


def _refuse_to_lose(paths: Iterable[Path], force: bool) -> None:
    existing = [str(path) for path in paths if path.is_dir() or holds_data(path)]
    if existing and not force:
        raise FileExistsError(f"this would replace {', '.join(existing)}")


def _write(files: Mapping[Path, str], force: bool) -> list[Path]:
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_unless_same(path, text.encode(), replace=force)
    return list(files)

"""Decides whether to load a bitstream or to use the one that is in the fabric."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from hw.spec.core import Core
from overlay.blocks import DesignBlock, find_blocks
from overlay.boards import BOARDS
from overlay.verilog import module_name
from pynq_driver import bitstreams
from pynq_driver.engine.backends.board.host import Host, Loaded
from pynq_driver.engine.backends.board.locks import Locks
from pynq_driver.engine.backends.board.pynq_device import family_of, hardware_errors, import_pynq
from pynq_driver.errors import BackendUnavailable, HardwareError


def blocks_in(bitstream: Path, core: Core) -> list[DesignBlock]:
    """The core's blocks in a design: at least one."""
    hwh = bitstream.with_suffix(".hwh")
    try:
        blocks = find_blocks(hwh, [core])
    except FileNotFoundError:
        raise HardwareError(
            f"{hwh} is missing: copy the .hwh that was built with {bitstream.name} beside it"
        ) from None
    except (OSError, ValueError) as error:
        raise HardwareError(f"cannot read {hwh} ({error}): copy or build it again") from error
    if matching := [block for block in blocks if block.core == core]:
        return matching
    found = " and ".join(sorted({f"the {block.core.name} core" for block in blocks}))
    raise HardwareError(
        f"wrong overlay: {bitstream} holds {found or 'no coprocessor'}, not {module_name(core)}. "
        f"Make one with `pynq-ecc build --core {core.name}`."
    )


def load(device: Any, host: Host, locks: Locks, core: Core, path: str | None, replace: bool) -> Any:
    """A `pynq.Overlay` that holds the core: the one at `path`, else the loaded or installed one.

    Without `replace`, a design that the user may have loaded is left in the fabric.
    """
    pynq, family = import_pynq(), family_of(device)
    loaded = Loaded.on(host)
    intact = loaded is not None and _is_loaded(host, loaded, loaded.path)
    if path is None and loaded and intact and _holds(loaded.path, core):
        bitstream = loaded.path
    else:
        bitstream = _find(device, core, path)
    built_for = blocks_in(bitstream, core)[0].family
    if family and family is not built_for:
        boards = "|".join(name for name, board in BOARDS.items() if board.family is family)
        raise HardwareError(
            f"wrong overlay: {bitstream} is for a {built_for.name}, and this board is a "
            f"{family.name}. Make one with `pynq-ecc build --board {boards}`."
        )

    download = not (loaded and _is_loaded(host, loaded, bitstream))
    if download:
        if not replace:
            _refuse_to_replace(device, host, loaded, bitstream)
        locks.own_fabric()
    with hardware_errors(f"load {bitstream}"):
        if download and not intact:
            # PYNQ would write to the blocks that a stale record names, and might not renew it.
            # And 3.0 would serve a rebuilt bitstream its old metadata, clock included.
            host.forget_download()
        overlay = pynq.Overlay(str(bitstream), download=download, device=device)
    locks.share_fabric()
    host.last_download()  # A new record is judged now, before the clock can jump.
    return overlay


def check_loaded(host: Host, bitstream: Path, downloaded_here: bool) -> None:
    """An access to a block that is not in the fabric can freeze the board."""
    loaded = Loaded.on(host)
    if not (_is_loaded(host, loaded, bitstream) if loaded else downloaded_here):
        raise HardwareError(
            f"{bitstream} is not what the fabric holds: call pynq.PL.reset(), and load it again"
        )


def _is_loaded(host: Host, loaded: Loaded, bitstream: Path) -> bool:
    """Hashing megabytes is slow on a board, so a match is noted until the next boot."""
    note = host.lock_directory / "hashed"
    try:
        file = bitstream.stat()
    except OSError:
        return False
    match = f"{file.st_dev} {file.st_ino} {file.st_size} {file.st_ctime_ns} {loaded.digest}"
    with suppress(OSError):
        if note.read_bytes() == match.encode():
            return True
    if not loaded.matches(bitstream):
        return False
    note.write_bytes(match.encode())
    return True


def _holds(bitstream: Path, core: Core) -> bool:
    try:
        return bool(blocks_in(bitstream, core))
    except HardwareError:
        return False


def _find(device: Any, core: Core, path: str | None) -> Path:
    installed = Path(bitstreams.__file__).with_name(f"{module_name(core)}.bit")
    name = str(installed) if path is None else path
    try:
        return Path(import_pynq().Bitstream(name, device=device).bitfile_name)
    except OSError:
        raise BackendUnavailable(
            f"no bitstream at {name}: make one with `pynq-ecc build` and Vivado, "
            "then install it or give its path as the overlay"
        ) from None


def _refuse_to_replace(device: Any, host: Host, loaded: Loaded | None, wanted: Path) -> None:
    # The image loads its base overlay at every boot, from a script that then ends.
    from_boot = Path(import_pynq().__file__).parent / "overlays" / "base" / "base.bit"
    if loaded is None:
        # BOOT.BIN loads without a record, and the image deletes the record of boot.py's load.
        unclaimed = not host.fabric_configured()
        held = "the fabric holds a design that PYNQ has no record of"
    else:
        unclaimed = loaded.path.resolve() in (from_boot.resolve(), wanted.resolve())
        held = f"{loaded.path} is loaded"
    downloaded_here = hasattr(device, "timestamp")
    if not unclaimed or downloaded_here or host.fabric_in_use():
        raise BackendUnavailable(
            f"wrong overlay: {held}, and only the board back end would replace it with {wanted}"
        )

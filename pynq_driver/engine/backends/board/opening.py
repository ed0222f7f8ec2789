"""From whatever the user gave as the overlay to a checked, locked bus."""

import math
import os
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

from hw.spec import registers
from hw.spec.core import Core
from hw.spec.registers import Register
from overlay.blocks import DesignBlock
from overlay.forks import in_each_child
from pynq_driver.engine.backends.board.bus import BoardBus
from pynq_driver.engine.backends.board.clock import FabricClock
from pynq_driver.engine.backends.board.host import Host
from pynq_driver.engine.backends.board.interrupt import Interrupt
from pynq_driver.engine.backends.board.loading import blocks_in, check_loaded, load
from pynq_driver.engine.backends.board.locks import Locks
from pynq_driver.engine.backends.board.pynq_device import (
    active_device,
    hardware_errors,
    host_of,
    import_pynq,
)
from pynq_driver.errors import HardwareError, InvalidArgument

_buses: "WeakSet[BoardBus]" = WeakSet()
in_each_child(_buses.clear)


def is_path(overlay: Any) -> bool:
    """Whether `overlay` names a bitstream, or none, as against being one of PYNQ's objects."""
    if overlay is None or isinstance(overlay, str | os.PathLike):
        return True
    pynq = sys.modules.get("pynq")
    if pynq is None or not isinstance(overlay, pynq.Overlay | pynq.DefaultIP):
        raise InvalidArgument(
            "overlay must be a bitstream's path, a pynq.Overlay or one of its blocks, "
            f"not {type(overlay).__name__}"
        )
    return False


def open_bus(core: Core, overlay: Any, interrupts: bool, replace: bool) -> BoardBus:
    """Open a block. This reads only its build, and the supervisor checks its whole identity."""
    device = active_device() if is_path(overlay) else overlay.device
    host = host_of(device)
    # Running a notebook's cell again reloads the overlay, and leaves the old device unclosed.
    for old in list(_buses):
        with suppress(HardwareError):
            old.check_overlay()
        if old.replaced:
            old.close()
    with ExitStack() as held, hardware_errors("open the overlay"):
        locks = held.enter_context(closing(Locks(host.lock_directory)))
        locks.share_fabric()
        if is_path(overlay):
            path = None if overlay is None else os.fspath(overlay)
            ip, block = _first_block(load(device, host, locks, core, path, replace), core)
        elif isinstance(overlay, import_pynq().Overlay):
            check_loaded(host, Path(overlay.bitfile_name), bool(overlay.timestamp))
            ip, block = _first_block(overlay, core)
        else:
            ip, block = overlay, _block_of(overlay, host, core)
        if ip.mmio.length < registers.SPAN:
            raise HardwareError(
                f"{block.path} has {ip.mmio.length >> 10}K of addresses: give it "
                f"{registers.SPAN >> 10}K in Vivado's address editor"
            )
        locks.own_block(ip.mmio.base_addr)
        if guard := host.start_guard(ip.mmio.base_addr, locks.guard_lock(ip.mmio.base_addr)):
            held.callback(guard.close)
        clock = FabricClock(block)
        clock.correct_load()
        clock.check(math.inf)  # Read nothing at a clock above the one that was built for.
        # The supervisor refuses any other build, which a lower clock would not fix.
        stale = ip.mmio.array[Register.BUILD_HASH // 4] != core.build_hash
        limit = math.inf if stale else core.clock_mhz
        clock_mhz = clock.check(limit)
        interrupt = None
        if interrupts:
            interrupt = held.enter_context(closing(Interrupt(device, block.path, host)))

        def check_clock() -> None:
            clock.check(limit)

        host.download_stamp()  # If that cannot be had, all that is held must still be released.
        bus = BoardBus(
            ip,
            host,
            clock_mhz,
            interrupt,
            held.pop_all(),
            guard=guard,
            memory=block.memory,
            check_clock=check_clock,
        )
    _buses.add(bus)
    return bus


def _first_block(overlay: Any, core: Core) -> tuple[Any, DesignBlock]:
    block = blocks_in(Path(overlay.bitfile_name), core)[0]
    if not overlay.is_loaded():
        raise HardwareError(f"{overlay.bitfile_name} is no longer loaded: call its download()")
    if block.path not in overlay.ip_dict:
        raise HardwareError(
            f"{block.path} has no address: connect its S_AXI to the PS. If the design was "
            "rebuilt, call pynq.PL.reset() and load it again."
        )
    # PYNQ's own Interrupt objects cannot be made outside a thread that has an event loop.
    description = {**overlay.ip_dict[block.path], "device": overlay.device, "interrupts": {}}
    return import_pynq().DefaultIP(description), block


def _block_of(ip: Any, host: Host, core: Core) -> DesignBlock:
    device = ip.device
    bitstream = Path(device.bitfile_name)
    check_loaded(host, bitstream, hasattr(device, "timestamp"))
    for block in blocks_in(bitstream, core):
        if device.ip_dict.get(block.path, {}).get("phys_addr") == ip.mmio.base_addr:
            return block
    raise HardwareError(f"{bitstream} has no {core.name} core at {ip.mmio.base_addr:#x}")

"""The `virtual` back end: the board code and the real PYNQ, on a simulated board."""

import threading
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hw.spec.core import Core
from overlay.blocks import find_blocks
from overlay.boards import BOARDS
from overlay.forks import in_each_child
from pynq_driver.engine.backends import board
from pynq_driver.engine.backends.board.bus import BoardBus
from pynq_driver.engine.backends.board.opening import is_path
from pynq_driver.engine.backends.board.pynq_device import hardware_errors, import_pynq
from pynq_driver.errors import BackendUnavailable, InvalidArgument

_opening = threading.Lock()
"""PYNQ has one active device, which each virtual board borrows while it is being opened."""
in_each_child(lambda: globals().update(_opening=threading.Lock()))


def open_bus(core: Core, overlay: Any, interrupts: bool) -> BoardBus:
    """Open a board of its own, unless `overlay` is already loaded on a virtual one.

    It is of the family that the overlay was built for.
    """
    if find_spec("pynq") is None:
        raise BackendUnavailable("no pynq package: install pynq-ecc with its `virtual` extra")
    import_pynq()
    from overlay.virtual import VirtualBoard

    with _opening, ExitStack() as held, hardware_errors("start the virtual board"):
        if is_path(overlay):
            device = held.enter_context(closing(VirtualBoard(_board_for(overlay, core))))
            device.cores.append(core)
            overlay = device.bitstream(core) if overlay is None else overlay
        elif isinstance(overlay.device, VirtualBoard):
            device = overlay.device
        else:
            raise InvalidArgument("that overlay is on a real board: use the board back end")
        with device.active():
            bus = board.open_bus(core, overlay, interrupts, replace=True)
        bus.resources.enter_context(held.pop_all())
        return bus


def _board_for(overlay: Any, core: Core) -> str | None:
    if overlay is None:
        return None
    try:
        blocks = find_blocks(Path(overlay).with_suffix(".hwh"), [core])
    except (OSError, ValueError):
        return None  # Loading it says what is wrong.
    families = [block.family for block in blocks]
    return next((name for name, board in BOARDS.items() if board.family in families), None)

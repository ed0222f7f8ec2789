"""The driver that PYNQ binds to a coprocessor. PYNQ imports it through an entry point."""

import threading
from typing import Any

from pynq import DefaultIP, UnsupportedConfiguration

from hw.spec.cores import CORES
from overlay.blocks import core_of
from overlay.design import module_vlnv
from overlay.forks import in_each_child
from pynq_driver.device import Device, connect

# Plain Verilog in a block design, and the two names that Vivado's IP packager offers by default.
_LIBRARIES = ("xilinx.com:module_ref", "xilinx.com:user", "user.org:user")

_opening = threading.Lock()
"""Threads that first use a block at the same time must get one device."""
in_each_child(lambda: globals().update(_opening=threading.Lock()))


class Coprocessor(DefaultIP):
    """A coprocessor in an overlay. It has every method of a `Device`, and opens one on first use.

    >>> key = pynq.Overlay("ecc_fast.bit").ecc.generate_key("P-256")
    """

    bindto = tuple(
        f"{library}:{module_vlnv(core).split(':', 2)[2]}"
        for core in CORES.values()
        for library in _LIBRARIES
    )

    def __init__(self, description: dict[str, Any]) -> None:
        core = core_of(description["type"])
        if core is None:
            raise UnsupportedConfiguration(f"{description['type']} is not a pynq-ecc core")
        self._core = core
        self._connected: Device | None = None
        self._options: dict[str, Any] = {}
        # PYNQ's own Interrupt objects cannot be made outside a thread that has an event loop.
        super().__init__({**description, "interrupts": {}})

    def connect(self, **options: Any) -> Device:
        """Open the block afresh, with the options of `pynq_driver.connect`."""
        self.close()
        self._connected = connect("board", self._core, overlay=self, **options)
        self._options = options
        return self._connected

    def close(self) -> None:
        """Wipe the block and leave it to others. A later use opens it with the same options."""
        if self._connected is not None:
            self._connected.close()
            self._connected = None

    def __getattr__(self, name: str) -> Any:
        # Jupyter probes for all sorts of attributes, and none of those should open the device.
        if name.startswith("_") or not hasattr(Device, name):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        with _opening:
            device = self._connected or self.connect(**self._options)
        return getattr(device, name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *(name for name in dir(Device) if name[0] != "_")})

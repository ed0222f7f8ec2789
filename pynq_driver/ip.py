"""The driver that PYNQ binds to a coprocessor.

PYNQ imports this through an entry point for anybody's overlay, so it loads nothing else of ours
until a coprocessor is used.
"""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

from pynq import DefaultIP, UnsupportedConfiguration

if TYPE_CHECKING:
    from pynq_driver.device import Device

_CORES = ("fast", "small", "nist", "sm2", "divider", "lowpower", "binary", "ananyi")
# Plain Verilog in a block design, and the two names that Vivado's IP packager offers by default.
_LIBRARIES = ("xilinx.com:module_ref", "xilinx.com:user", "user.org:user")
_DEVICE_MEMBERS = (
    *("activity", "add", "backend", "bus_cost", "choose", "clock_mhz", "core", "double"),
    *("fallbacks", "field", "flip", "from_cryptography", "generate_key", "key", "key_names"),
    *("keys", "last_run", "load_key", "multiply", "multiply_add", "private_key", "profile"),
    *("public_key", "recover", "run_image", "schedule", "serves", "service", "service_status"),
    *("storage", "swap_core", "traces", "verify_many"),
)
"""Spelled out, since importing `Device` would slow down every other overlay."""


class Coprocessor(DefaultIP):
    """A coprocessor in an overlay. It has every method of a `Device`, and opens one on first use.

    >>> key = pynq.Overlay("ecc_fast.bit").ecc.generate_key("P-256")
    """

    bindto = tuple(f"{library}:ecc_{core}:1.0" for core in _CORES for library in _LIBRARIES)

    def __init__(self, description: dict[str, Any]) -> None:
        # The driver goes first, as it names a user's file that hides the other packages.
        import pynq_driver.device  # noqa: F401  # isort: skip
        from overlay.blocks import core_of
        from overlay.forks import watch_forks

        core = core_of(description["type"])
        if core is None:
            raise UnsupportedConfiguration(f"{description['type']} is not a pynq-ecc core")
        self._core = core
        self._connected: Device | None = None
        self._options: dict[str, Any] = {}
        self._opening = threading.Lock()
        """Threads that first use the block at the same time must get one device."""
        watch_forks(self)
        # PYNQ's own Interrupt objects cannot be made outside a thread that has an event loop.
        super().__init__({**description, "interrupts": {}})

    def connect(self, **options: Any) -> Device:
        """Open the block afresh, with the options of `pynq_driver.connect`."""
        from pynq_driver.device import connect

        self.close()
        self._connected = connect("board", self._core, overlay=self, **options)
        self._options = options
        return self._connected

    def close(self) -> None:
        """Wipe the block and leave it to others. A later use opens it with the same options."""
        if self._connected is not None:
            self._connected.close()
            self._connected = None

    def after_fork(self) -> None:
        """Replace the lock, which a thread of the parent may have held."""
        self._opening = threading.Lock()

    def _opened(self) -> Device:
        with self._opening:
            return self._connected or self.connect(**self._options)


def _device_property(name: str) -> property:
    return property(
        lambda block: getattr(block._opened(), name),
        lambda block, value: setattr(block._opened(), name, value),
    )


for _name in _DEVICE_MEMBERS:
    setattr(Coprocessor, _name, _device_property(_name))

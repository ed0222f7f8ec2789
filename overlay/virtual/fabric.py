"""What a bitstream puts in the fabric: a simulated coprocessor and its interrupt controller."""

from collections.abc import Sequence
from typing import Any

from hw.spec.core import Core
from overlay.blocks import core_of
from overlay.design import INTERRUPT_PIN
from overlay.errors import ToolError
from overlay.simulator import Simulator
from overlay.virtual.intc import Intc


class Fabric:
    """Placed and wired as PYNQ's `metadata` says. A design's other blocks are left out."""

    def __init__(self, metadata: Any, own: Sequence[Core] = ()) -> None:
        found = [
            (path, core)
            for path, details in metadata.ip_dict.items()
            if (core := core_of(details["type"], own))
        ]
        if len(found) > 1:
            raise ToolError(f"a virtual board holds one coprocessor, not {len(found)}")
        self.simulator: Simulator | None = None
        self.controllers: dict[int, Intc] = {}
        """By the number of the PS's interrupt that each drives."""
        self._slaves: dict[range, Simulator | Intc] = {}

        for path, core in found:
            self.simulator = simulator = Simulator(core)
            self._place(metadata.ip_dict[path], simulator)
            if pin := metadata.interrupt_pins.get(f"{path}/{INTERRUPT_PIN}"):
                self._add_controller(metadata, pin, simulator)

    def slave_at(self, address: int) -> tuple[Simulator | Intc, int]:
        """The block that answers an address, and the offset within it."""
        for addresses, slave in self._slaves.items():
            if address in addresses:
                return slave, address - addresses.start
        raise ToolError(f"nothing answers at {address:#x}, which would crash a board")

    def close(self) -> None:
        if self.simulator is not None:
            self.simulator.close()

    def _add_controller(self, metadata: Any, pin: Any, simulator: Simulator) -> None:
        controller = Intc(lambda: simulator.irq << pin["index"])
        self._place(metadata.ip_dict[pin["controller"]], controller)
        self.controllers[metadata.interrupt_controllers[pin["controller"]]["raw_irq"]] = controller

    def _place(self, details: Any, slave: Simulator | Intc) -> None:
        start = details["phys_addr"]
        self._slaves[range(start, start + details["addr_range"])] = slave

"""The coprocessor's interrupt, from its pin through an axi_intc to the PS."""

from collections.abc import Callable
from typing import Any

from overlay.design import INTERRUPT_PIN
from overlay.intc import INTC_SPAN, MASTER_ON, IntcRegister
from pynq_driver.engine.backends.board.host import Host
from pynq_driver.errors import HardwareError


class Interrupt:
    """Touches only its own input of the controller, which other blocks may share."""

    def __init__(self, device: Any, block_path: str, host: Host) -> None:
        from pynq import MMIO

        pin = device.interrupt_pins.get(f"{block_path}/{INTERRUPT_PIN}")
        controller = device.interrupt_controllers.get(pin["controller"]) if pin else None
        if controller is None or "raw_irq" not in controller:
            raise HardwareError(
                f"the {INTERRUPT_PIN} pin of {block_path} does not reach the PS through an "
                "axi_intc: connect it so, or use polling"
            )
        address = device.ip_dict[pin["controller"]]["phys_addr"]
        self._controller = MMIO(address, INTC_SPAN, device=device)
        self._mask = 1 << pin["index"]
        self._host = host
        self._line = host.open_interrupt(controller["raw_irq"])

    def wait(self, done: Callable[[], bool], deadline: float, check: Callable[[], None]) -> None:
        """Sleep until `done()` or the deadline. Another block's interrupt does not end the wait.

        `check` raises if the design is gone, and with it the controller.
        """
        check()
        self._controller.write(IntcRegister.ACKNOWLEDGE, self._mask)
        self._controller.write(IntcRegister.SET_ENABLE, self._mask)
        self._controller.write(IntcRegister.MASTER_ENABLE, MASTER_ON)
        try:
            while not done() and (remaining := deadline - self._host.now()) > 0:
                self._line.wait(remaining)
                check()
        finally:
            check()
            self._controller.write(IntcRegister.CLEAR_ENABLE, self._mask)

    def close(self) -> None:
        self._line.close()

"""The `board` back end: a coprocessor in a Zynq's fabric, reached through PYNQ."""

from pynq_driver.engine.backends.board.opening import open_bus

__all__ = ["open_bus"]

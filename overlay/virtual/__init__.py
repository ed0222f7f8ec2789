"""A simulated Zynq board, as a device of the real `pynq` package."""

from overlay.virtual.board import VirtualBoard

__all__ = ["VirtualBoard"]

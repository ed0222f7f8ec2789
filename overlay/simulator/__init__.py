"""The coprocessor's Verilog under Verilator, with a host and a memory on its AXI ports."""

from overlay.simulator.build import missing_tools
from overlay.simulator.simulator import MemoryMode, Simulator

__all__ = ["MemoryMode", "Simulator", "missing_tools"]

"""Builds the simulator of `fast` into the cache, so that the tests need not wait for it."""

from hw.spec.cores import FAST
from overlay.simulator.build import build_library
from overlay.verilog import module_name, verilog

build_library(verilog(FAST), module_name(FAST))

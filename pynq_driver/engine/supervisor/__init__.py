"""Runs programs as jobs, on a coprocessor or on the host. It knows no curve, key or paper."""

from pynq_driver.engine.supervisor.account import BusCost, Tally
from pynq_driver.engine.supervisor.core_driver import CoreDriver
from pynq_driver.engine.supervisor.identity import identify
from pynq_driver.engine.supervisor.jobs import Block, Executable, Outcome
from pynq_driver.engine.supervisor.supervisor import Supervisor

__all__ = [
    "Block",
    "BusCost",
    "CoreDriver",
    "Executable",
    "Outcome",
    "Supervisor",
    "Tally",
    "identify",
]

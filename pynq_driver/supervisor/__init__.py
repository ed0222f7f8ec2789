"""Runs routines as jobs: on a coprocessor, in software, or on the first of those that can."""

from pynq_driver.supervisor.base import Outcome, Run, Supervisor
from pynq_driver.supervisor.breakdown import Breakdown, BusCost
from pynq_driver.supervisor.hardware import HardwareSupervisor
from pynq_driver.supervisor.port import identify
from pynq_driver.supervisor.software import FallbackSupervisor, SoftwareSupervisor

__all__ = [
    "Breakdown",
    "BusCost",
    "FallbackSupervisor",
    "HardwareSupervisor",
    "Outcome",
    "Run",
    "SoftwareSupervisor",
    "Supervisor",
    "identify",
]

"""Analyses a public scalar, and runs the programs made for it at any partition."""

from pynq_driver.scheduler.methods import METHODS
from pynq_driver.scheduler.partitions import PARTITIONS
from pynq_driver.scheduler.schedule import Schedule, run

__all__ = ["METHODS", "PARTITIONS", "Schedule", "run"]

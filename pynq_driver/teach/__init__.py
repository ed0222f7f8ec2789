"""Plots, widgets and exercises for notebooks. They need the `notebooks` extra."""

from pynq_driver.teach import processor
from pynq_driver.teach.exercises import Verdict, check
from pynq_driver.teach.figure import Plot
from pynq_driver.teach.interactive import Explorer
from pynq_driver.teach.processor import *  # noqa: F403

__all__ = ["Explorer", "Plot", "Verdict", "check"]
__all__ += processor.__all__

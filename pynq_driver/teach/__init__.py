"""Plots, widgets and exercises for notebooks. They need the `notebooks` extra."""

from pynq_driver.teach import judges, processor  # noqa: F401 (importing registers the judges)
from pynq_driver.teach.comparisons import plot_coordinates, plot_methods
from pynq_driver.teach.connection import connect
from pynq_driver.teach.cores import compare_cores, plot_cores, reproduce
from pynq_driver.teach.correlation import plot_correlation
from pynq_driver.teach.exercises import Verdict, Wrong, call, check, exercise, expect, hand_in
from pynq_driver.teach.explorers import (
    explore_addition,
    explore_bus_cost,
    explore_digits,
    explore_multiplication,
    explore_walk,
)
from pynq_driver.teach.faults import plot_outcomes
from pynq_driver.teach.figure import Plot
from pynq_driver.teach.interactive import Explorer
from pynq_driver.teach.partitions import compare_partitions, plot_bus_cost, plot_partitions
from pynq_driver.teach.processor import *  # noqa: F403
from pynq_driver.teach.scalars import plot_digits, plot_steps
from pynq_driver.teach.thesis import explore_image, plot_control_unit
from pynq_driver.teach.toy import plot_addition, plot_chord_and_tangent, plot_curve, plot_walk

__all__ = [
    "Explorer",
    "Plot",
    "Verdict",
    "Wrong",
    "call",
    "check",
    "compare_cores",
    "compare_partitions",
    "connect",
    "exercise",
    "expect",
    "explore_addition",
    "explore_bus_cost",
    "explore_digits",
    "explore_image",
    "explore_multiplication",
    "explore_walk",
    "hand_in",
    "plot_addition",
    "plot_bus_cost",
    "plot_chord_and_tangent",
    "plot_control_unit",
    "plot_coordinates",
    "plot_cores",
    "plot_correlation",
    "plot_curve",
    "plot_digits",
    "plot_methods",
    "plot_outcomes",
    "plot_partitions",
    "plot_steps",
    "plot_walk",
    "reproduce",
]
__all__ += processor.__all__

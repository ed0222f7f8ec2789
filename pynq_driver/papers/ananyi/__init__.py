"""Ananyi's thesis: its memory image, its two listings, and its kP."""

from pynq_driver.papers.ananyi.image import Assembly, assemble
from pynq_driver.papers.ananyi.listings import ADDITION, DOUBLING
from pynq_driver.papers.ananyi.scalars import combine, multiply

__all__ = ["ADDITION", "DOUBLING", "Assembly", "assemble", "combine", "multiply"]

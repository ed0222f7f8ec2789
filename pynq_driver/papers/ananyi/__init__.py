"""Ananyi's thesis: its memory image, its two listings, and its tables."""

from pynq_driver.papers.ananyi.image import Assembly, assemble
from pynq_driver.papers.ananyi.listings import ADDITION, DOUBLING
from pynq_driver.papers.ananyi.results import tables
from pynq_driver.papers.ananyi.scalars import combine, multiply

__all__ = ["ADDITION", "DOUBLING", "Assembly", "assemble", "combine", "multiply", "tables"]

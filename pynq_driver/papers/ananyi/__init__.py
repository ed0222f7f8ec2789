"""Ananyi's thesis: its memory images, its two listings, and its kP."""

from pynq_driver.papers.ananyi.image import Assembly, assemble, disassemble
from pynq_driver.papers.ananyi.listings import ADDITION, DOUBLING
from pynq_driver.papers.ananyi.scalars import combine, multiply
from pynq_driver.papers.ananyi.stepping import Executed, step_image, step_programs

__all__ = [
    "ADDITION",
    "DOUBLING",
    "Assembly",
    "Executed",
    "assemble",
    "combine",
    "disassemble",
    "multiply",
    "step_image",
    "step_programs",
]

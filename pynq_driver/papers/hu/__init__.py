"""Hu et al. 2019: the `sm2` core's kP, and the paper's tables beside ours."""

from pynq_driver.papers.hu.comparison import tables
from pynq_driver.papers.hu.program import multiply

__all__ = ["multiply", "tables"]

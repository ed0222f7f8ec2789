"""Ahmadi and Afzali-Kusha 2010: the `lowpower` core's kP, and the paper's tables beside ours."""

from pynq_driver.papers.ahmadi.comparison import tables
from pynq_driver.papers.ahmadi.program import multiply

__all__ = ["multiply", "tables"]

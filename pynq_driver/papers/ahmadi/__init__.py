"""Ahmadi and Afzali-Kusha 2010: the `lowpower` core's kP."""

from pynq_driver.papers.ahmadi.program import multiply

__all__ = ["multiply"]

"""Hu et al. 2019: the `sm2` core's kP."""

from pynq_driver.papers.hu.program import multiply

__all__ = ["multiply"]

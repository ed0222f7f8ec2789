"""Nguyen, Gaj, Caliga and El-Ghazawi's design, on the `binary` core."""

from pynq_driver.papers.nguyen.scalar import combine, multiply

__all__ = ["combine", "multiply"]

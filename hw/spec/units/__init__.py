"""Descriptions of the arithmetic units. Their hardware is in `hw.units`."""

"""Arithmetic units, each the hardware of a description in `hw.spec.units`."""

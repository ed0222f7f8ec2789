"""The hardware of `hw.spec.units.binary`."""

"""The hardware of `hw.spec.units.daly`."""

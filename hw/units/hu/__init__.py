"""The hardware of `hw.spec.units.hu`."""

"""The hardware of `hw.spec.units.ananyi`."""

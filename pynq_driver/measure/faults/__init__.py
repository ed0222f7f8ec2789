"""`bench --faults`: what single flipped bits do to calls on `rtl`."""

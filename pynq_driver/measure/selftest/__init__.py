"""What `pynq-ecc selftest` finds out about a machine and its coprocessor."""

"""The measurements behind `pynq-ecc bench`."""

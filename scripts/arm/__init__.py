"""Runs Python on an emulated Cortex-A9, the PYNQ-Z2's processor, and counts what it executes."""

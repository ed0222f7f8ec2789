"""ECDSA and ECDH on a programmable coprocessor for PYNQ boards."""

__version__ = "0.1.0"

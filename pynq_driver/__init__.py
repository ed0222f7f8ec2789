"""ECDSA and ECDH on a programmable coprocessor for PYNQ boards."""

"""The Chinese standard GB/T 32918: its signature, its encryption and its key exchange."""

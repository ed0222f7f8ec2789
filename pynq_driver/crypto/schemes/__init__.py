"""The protocols: each signature, key agreement and encryption scheme is one object here."""

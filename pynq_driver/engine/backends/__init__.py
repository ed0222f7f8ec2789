"""The ways to reach a coprocessor, real or simulated."""

"""Compiles programs and runs them on a core. Nothing here knows a curve, a key or a paper."""

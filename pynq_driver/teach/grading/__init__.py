"""Finds what students handed in, runs it in a sandbox, and tabulates the marks."""

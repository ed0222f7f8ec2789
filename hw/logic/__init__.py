"""Building blocks for wide, pipelined logic."""

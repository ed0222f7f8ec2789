"""From plain Python to programs: trace, lower, schedule, allocate, encode."""

"""What the commands `bench`, `reproduce`, `selftest` and `sweep` measure and check."""

"""What software knows of the coprocessor. Nothing in this package imports Amaranth."""

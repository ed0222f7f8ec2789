"""The coprocessor. `hw.spec` describes it without Amaranth; the rest builds it."""

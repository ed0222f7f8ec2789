"""The AXI slave and master."""

"""The hardware of the `ananyi` core: chapter 4 of the thesis, a file for each block."""

"""The compiler for the `ananyi` core: from a routine to 32-bit instructions in 512 words."""

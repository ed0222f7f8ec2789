"""Where a built `ecc_CORE.bit` and its `.hwh` go, for `connect` and `pynq.Overlay` to find."""

"""The `ananyi` core, which runs memory images: its own compiler, driver and model."""

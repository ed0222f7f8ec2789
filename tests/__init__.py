"""A regular package, or the one named `tests` that pynq installs would hide these helpers."""

"""`connect`, and the `Device` that it gives."""

from pynq_driver.device.device import Device, Key, connect

__all__ = ["Device", "Key", "connect"]

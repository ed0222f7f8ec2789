"""Keys, and the protocols that they run on a device. The submodules are internal."""

from pynq_driver.keys.private import PrivateKey
from pynq_driver.keys.public import PublicKey

__all__ = ["PrivateKey", "PublicKey"]

"""Keys, and the protocols that they run on a device. The submodules are internal."""

from pynq_driver.keys.private import PrivateKey
from pynq_driver.keys.public import PublicKey
from pynq_driver.keys.sm2_exchange import Sm2Initiator, Sm2Responder

__all__ = ["PrivateKey", "PublicKey", "Sm2Initiator", "Sm2Responder"]

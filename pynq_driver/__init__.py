"""ECDSA and ECDH on a programmable coprocessor for PYNQ boards. Start with `connect`."""

from pynq_driver.curves import BinaryCurve, Curve, curve_names, get_curve
from pynq_driver.device import Device, connect
from pynq_driver.errors import (
    BackendUnavailable,
    BatchError,
    Error,
    HardwareError,
    InvalidArgument,
    InvalidCiphertext,
    InvalidConfirmation,
    InvalidCurve,
    InvalidKey,
    InvalidPassword,
    InvalidSignature,
)
from pynq_driver.keys import PrivateKey, PublicKey, Sm2Initiator, Sm2Responder
from pynq_driver.profile import Profile

__version__ = "0.1.0"

__all__ = [
    "BackendUnavailable",
    "BatchError",
    "BinaryCurve",
    "Curve",
    "Device",
    "Error",
    "HardwareError",
    "InvalidArgument",
    "InvalidCiphertext",
    "InvalidConfirmation",
    "InvalidCurve",
    "InvalidKey",
    "InvalidPassword",
    "InvalidSignature",
    "PrivateKey",
    "Profile",
    "PublicKey",
    "Sm2Initiator",
    "Sm2Responder",
    "connect",
    "curve_names",
    "get_curve",
]

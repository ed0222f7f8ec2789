"""ECDSA and ECDH on a programmable coprocessor for PYNQ boards. Start with `connect`."""

from pynq_driver.compiler.language import Element, Word
from pynq_driver.curves import BinaryCurve, Curve, curve_names, get_curve
from pynq_driver.custom.assembler import assemble
from pynq_driver.custom.constant_time import TimingReport, check_constant_time
from pynq_driver.custom.file import load_program
from pynq_driver.custom.function import Function, fault_if, program, repeat, select
from pynq_driver.custom.program import Program
from pynq_driver.custom.x25519 import x25519
from pynq_driver.device import Device, connect
from pynq_driver.device.profile import Profile
from pynq_driver.errors import (
    AssemblyError,
    BackendUnavailable,
    BatchError,
    CycleLimitReached,
    DivisionByZero,
    Error,
    HardwareError,
    InvalidArgument,
    InvalidCiphertext,
    InvalidConfirmation,
    InvalidCurve,
    InvalidKey,
    InvalidPassword,
    InvalidProgram,
    InvalidSignature,
    ProgramFault,
)
from pynq_driver.keys import PrivateKey, PublicKey
from pynq_driver.keys.elgamal import ElGamal
from pynq_driver.keys.sm2_exchange import Sm2Initiator, Sm2Responder
from pynq_driver.keys.x25519 import X25519PrivateKey, X25519PublicKey
from pynq_driver.supervisor import BusCost

__version__ = "0.1.0"

__all__ = [
    "AssemblyError",
    "BackendUnavailable",
    "BatchError",
    "BinaryCurve",
    "BusCost",
    "Curve",
    "CycleLimitReached",
    "Device",
    "DivisionByZero",
    "ElGamal",
    "Element",
    "Error",
    "Function",
    "HardwareError",
    "InvalidArgument",
    "InvalidCiphertext",
    "InvalidConfirmation",
    "InvalidCurve",
    "InvalidKey",
    "InvalidPassword",
    "InvalidProgram",
    "InvalidSignature",
    "PrivateKey",
    "Profile",
    "Program",
    "ProgramFault",
    "PublicKey",
    "Sm2Initiator",
    "Sm2Responder",
    "TimingReport",
    "Word",
    "X25519PrivateKey",
    "X25519PublicKey",
    "assemble",
    "check_constant_time",
    "connect",
    "curve_names",
    "fault_if",
    "get_curve",
    "load_program",
    "program",
    "repeat",
    "select",
    "x25519",
]

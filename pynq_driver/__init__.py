"""ECDSA and ECDH on a programmable coprocessor for PYNQ boards. Start with `connect`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pynq_driver.shadowing import refuse_shadowed_imports

if TYPE_CHECKING:
    from pynq_driver.crypto.curves import BinaryCurve, Curve, curve_names, get_curve
    from pynq_driver.crypto.keys import PrivateKey, PublicKey
    from pynq_driver.crypto.keys.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
    from pynq_driver.crypto.keys.x25519 import X25519PrivateKey, X25519PublicKey, x25519
    from pynq_driver.crypto.schemes.elgamal import ElGamal
    from pynq_driver.crypto.schemes.sm2.exchange import Sm2Initiator, Sm2Responder
    from pynq_driver.custom.assembler import assemble
    from pynq_driver.custom.constant_time import TimingReport, check_constant_time
    from pynq_driver.custom.function import Function, program
    from pynq_driver.custom.loading import load_program
    from pynq_driver.custom.parameters import Scalar
    from pynq_driver.custom.points import CurveGroup, Point
    from pynq_driver.custom.primitives import Table, fault_if, field, repeat, select, sqrt, twice
    from pynq_driver.custom.program import Program
    from pynq_driver.device import Device, connect
    from pynq_driver.device.profile import Profile
    from pynq_driver.engine.compiler.language import Element, Word
    from pynq_driver.engine.supervisor import BusCost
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
        KeyUnavailable,
        ProgramFault,
    )

__version__ = "0.2.0"

__all__ = [
    "AssemblyError",
    "BackendUnavailable",
    "BatchError",
    "BinaryCurve",
    "BusCost",
    "Curve",
    "CurveGroup",
    "CycleLimitReached",
    "Device",
    "DivisionByZero",
    "Ed25519PrivateKey",
    "Ed25519PublicKey",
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
    "KeyUnavailable",
    "Point",
    "PrivateKey",
    "Profile",
    "Program",
    "ProgramFault",
    "PublicKey",
    "Scalar",
    "Sm2Initiator",
    "Sm2Responder",
    "Table",
    "TimingReport",
    "Word",
    "X25519PrivateKey",
    "X25519PublicKey",
    "assemble",
    "check_constant_time",
    "connect",
    "curve_names",
    "fault_if",
    "field",
    "get_curve",
    "load_program",
    "program",
    "repeat",
    "select",
    "sqrt",
    "twice",
    "x25519",
]

_HOMES = {
    "engine.compiler.language": ("Element", "Word"),
    "crypto.curves": ("BinaryCurve", "Curve", "curve_names", "get_curve"),
    "custom.assembler": ("assemble",),
    "custom.constant_time": ("TimingReport", "check_constant_time"),
    "custom.loading": ("load_program",),
    "custom.function": ("Function", "program"),
    "custom.parameters": ("Scalar",),
    "custom.points": ("CurveGroup", "Point"),
    "custom.primitives": ("Table", "fault_if", "field", "repeat", "select", "sqrt", "twice"),
    "custom.program": ("Program",),
    "device": ("Device", "connect"),
    "errors": (
        "AssemblyError",
        "BackendUnavailable",
        "BatchError",
        "CycleLimitReached",
        "DivisionByZero",
        "Error",
        "HardwareError",
        "InvalidArgument",
        "InvalidCiphertext",
        "InvalidConfirmation",
        "InvalidCurve",
        "InvalidKey",
        "InvalidPassword",
        "InvalidProgram",
        "InvalidSignature",
        "KeyUnavailable",
        "ProgramFault",
    ),
    "crypto.keys": ("PrivateKey", "PublicKey"),
    "crypto.schemes.elgamal": ("ElGamal",),
    "crypto.schemes.sm2.exchange": ("Sm2Initiator", "Sm2Responder"),
    "crypto.keys.ed25519": ("Ed25519PrivateKey", "Ed25519PublicKey"),
    "crypto.keys.x25519": ("X25519PrivateKey", "X25519PublicKey", "x25519"),
    "device.profile": ("Profile",),
    "engine.supervisor": ("BusCost",),
}
"""The modules that hold the public names. PYNQ imports this package for any overlay."""


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"pynq_driver.{home}"), name))
    if name == "cores":
        return import_module("pynq_driver.cores")
    raise AttributeError(f"module 'pynq_driver' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


refuse_shadowed_imports()

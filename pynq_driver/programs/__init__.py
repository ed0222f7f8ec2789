"""What the core runs for each step of a protocol. Every factory takes a curve, and is cached."""

from pynq_driver.compiler.routine import Routine
from pynq_driver.programs.blinded import (
    blinded_check_nonce,
    blinded_exchange,
    blinded_multiply,
    blinded_public_point,
    blinded_sign,
)
from pynq_driver.programs.checks import Fault
from pynq_driver.programs.factory import Factory, KeyRoutine
from pynq_driver.programs.routines import (
    add_points,
    bare_multiple,
    check_nonce,
    exchange,
    fold_scalar,
    mix_secrets,
    multiply,
    public_point,
    sign,
    verify,
)

__all__ = [
    "Factory",
    "Fault",
    "KeyRoutine",
    "Routine",
    "add_points",
    "bare_multiple",
    "blinded_check_nonce",
    "blinded_exchange",
    "blinded_multiply",
    "blinded_public_point",
    "blinded_sign",
    "check_nonce",
    "exchange",
    "fold_scalar",
    "mix_secrets",
    "multiply",
    "public_point",
    "sign",
    "verify",
]

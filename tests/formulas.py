"""The built-in routines by their plain names. Each takes a curve, and signs as its keys do."""

from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.routines import (
    add_points,
    bare_multiple,
    blinded_multiply,
    blinded_public_point,
    fold_scalar,
    multiply,
    public_point,
)
from pynq_driver.crypto.schemes.ecdh.routines import blinded_exchange, exchange
from pynq_driver.crypto.schemes.families import curve_family
from pynq_driver.crypto.schemes.sm2.routines import mix_secrets

__all__ = [
    "Fault",
    "add_points",
    "bare_multiple",
    "blinded_exchange",
    "blinded_multiply",
    "blinded_public_point",
    "exchange",
    "fold_scalar",
    "mix_secrets",
    "multiply",
    "public_point",
]


def sign(curve):
    return curve_family(curve).signature.sign(curve)


def blinded_sign(curve):
    return curve_family(curve).signature.sign.blinded(curve)


def check_nonce(curve):
    return curve_family(curve).signature.check_nonce(curve)


def verify(curve):
    return curve_family(curve).signature.verify(curve)

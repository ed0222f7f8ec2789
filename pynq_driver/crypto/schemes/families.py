"""The table of key families. A scheme's module is imported only once its family is used."""

from functools import cache, lru_cache
from importlib import import_module
from typing import Any

from pynq_driver.crypto.curves import Curve, get_curve
from pynq_driver.crypto.curves.curve import SM2_OID
from pynq_driver.crypto.curves.named import normalized
from pynq_driver.crypto.schemes.family import Family
from pynq_driver.crypto.schemes.weierstrass import Weierstrass

_USUAL = {"signature": "ecdsa.ECDSA", "agreement": "ecdh.ECDH", "encryption": "ecies.ECIES"}
"""The schemes of every Weierstrass curve but SM2's."""
_SM2 = _USUAL | {"signature": "sm2.signature.SIGNATURE", "encryption": "sm2.encryption.ENCRYPTION"}
_BY_NAME = {
    "ed25519": "ed25519.ED25519",
    "x25519": "x25519.X25519",
    "curve25519": "x25519.X25519",
}
"""The families that have a curve and schemes of their own."""


def family_of(curve: str | Curve) -> Family:
    """Find the family of the keys on a curve, or of a name such as "X25519"."""
    if isinstance(curve, str) and (found := _BY_NAME.get(normalized(curve))):
        return _scheme(found)
    return curve_family(get_curve(curve))


def curve_family(curve: Curve) -> Weierstrass:
    """Find the family of a Weierstrass curve's keys."""
    # Curves that differ only in their names are equal, and each key keeps its own.
    return _curve_family(curve, curve.name)


@lru_cache(maxsize=64)
def _curve_family(curve: Curve, _name: str) -> Weierstrass:
    names = _SM2 if curve.oid == SM2_OID else _USUAL
    return Weierstrass(curve, lambda kind: _scheme(names[kind]))


@cache
def _scheme(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"pynq_driver.crypto.schemes.{module}"), name)

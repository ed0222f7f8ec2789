"""Looking curves up by name or object identifier."""

from functools import cache

from hw.spec.polynomials import Polynomial
from pynq_driver.crypto.curves.binary import BinaryCurve
from pynq_driver.crypto.curves.binary_parameters import BINARY_CURVES
from pynq_driver.crypto.curves.curve import Curve
from pynq_driver.crypto.curves.parameters import STANDARD_CURVES, Parameters
from pynq_driver.errors import InvalidCurve

_BUILT_IN = (*STANDARD_CURVES, *BINARY_CURVES)
_KEYS_ONLY = dict.fromkeys(
    ("x25519", "curve25519"),
    "X25519 has keys that exchange and encrypt, but no points or signatures",
) | {"ed25519": "Ed25519 has keys that sign and verify, but no points, exchange or encryption"}
"""Names that are no Weierstrass curves, and what to say of them."""


def curve_names() -> tuple[str, ...]:
    """The first name of each built-in curve."""
    return tuple(entry.names[0] for entry in _BUILT_IN)


def get_curve(curve: str | Curve) -> Curve:
    """The curve with this NIST, SEC or OpenSSL name, in any case, or this dotted identifier.

    A `Curve` is returned as it is, unless it spells out a built-in one.
    """
    if isinstance(curve, Curve):
        return _by_parameters().get(curve, curve)
    if not isinstance(curve, str):
        raise InvalidCurve(f"a curve is a name or a Curve, not {type(curve).__name__}")
    found = _by_name().get(normalized(curve))
    if refusal := _KEYS_ONLY.get(normalized(curve)):
        raise InvalidCurve(refusal)
    if found is None:
        # Anything longer than a name may be a key passed in the wrong place.
        shown = repr(curve) if len(curve) <= 32 else "name"
        raise InvalidCurve(f"unknown curve {shown}; known: {', '.join(curve_names())}")
    return found


def normalized(name: str) -> str:
    """Spell a curve's name so that case, spaces and dashes do not count."""
    return "".join(character for character in name.lower() if character not in "-_ ")


@cache
def _by_name() -> dict[str, Curve]:
    curves = {}
    for entry in _BUILT_IN:
        curves.update(dict.fromkeys(map(normalized, (*entry.names, entry.oid)), _build(entry)))
    return curves


@cache
def _by_parameters() -> dict[Curve, Curve]:
    return {curve: curve for curve in _by_name().values()}


def _build(entry: Parameters) -> Curve:
    kind = BinaryCurve if isinstance(entry.p, Polynomial) else Curve
    return kind._unchecked(
        p=entry.p,
        a=entry.a % entry.p,
        b=entry.b,
        generator=(entry.x, entry.y),
        order=entry.order,
        cofactor=entry.cofactor,
        name=entry.names[0],
        oid=entry.oid,
    )

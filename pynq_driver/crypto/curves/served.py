"""Which curves a core has the field of."""

from hw.spec.core import Core
from hw.spec.unit import Modulus
from pynq_driver.crypto.curves.curve import Curve
from pynq_driver.crypto.curves.named import curve_names, get_curve


def serves(core: Core, curve: Curve) -> bool:
    """Whether a core has a curve's field."""
    return core.serves(Modulus(curve.p, curve.p.bit_length()))


def usual_curve(*cores: Core | None) -> Curve:
    """P-256, unless these cores lack it and one of them has another named curve."""
    curves = map(get_curve, ["P-256", *curve_names()])
    served = (curve for curve in curves if any(not core or serves(core, curve) for core in cores))
    return next(served, get_curve("P-256"))

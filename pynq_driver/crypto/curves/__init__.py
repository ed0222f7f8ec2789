"""Weierstrass curves over prime and binary fields: the named ones and a user's own."""

from pynq_driver.crypto.curves.binary import BinaryCurve
from pynq_driver.crypto.curves.curve import Curve
from pynq_driver.crypto.curves.named import curve_names, get_curve

__all__ = ["BinaryCurve", "Curve", "curve_names", "get_curve"]

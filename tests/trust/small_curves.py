"""Curves that the model runs in a few milliseconds, and python-ecdsa as their judge."""

import hashlib

from ecdsa import ecdsa, ellipticcurve, util

import pynq_driver as ecc

SMALL_CURVES = (
    ecc.Curve(p=251, a=248, b=26, generator=(8, 152), order=223),
    ecc.Curve(p=509, a=506, b=11, generator=(1, 506), order=467),
    ecc.Curve(p=1021, a=2, b=6, generator=(4, 936), order=1009),
    ecc.Curve(p=2039, a=2036, b=1, generator=(2, 1757), order=2083),
    ecc.Curve(p=4093, a=2, b=23, generator=(2, 3106), order=4159),
)
"""Each has two moduli and a core holds four, so they evict each other."""
COFACTOR_CURVE = ecc.Curve(p=23, a=1, b=1, generator=(17, 3), order=7)


class Judge:
    """The private key d, in python-ecdsa. Messages are hashed with SHA-256."""

    def __init__(self, curve, d):
        self.curve, self.d = ecc.get_curve(curve), d
        curve = self.curve
        self._field = ellipticcurve.CurveFp(curve.p, curve.a, curve.b)
        self._generator = ellipticcurve.PointJacobi(self._field, *curve.generator, 1, curve.order)
        self.point = self.multiple(d, curve.generator)

    def multiple(self, k, point):
        product = ellipticcurve.PointJacobi(self._field, *point, 1) * k
        return None if product == ellipticcurve.INFINITY else (int(product.x()), int(product.y()))

    def exchange(self, peer):
        return self.multiple(self.d, peer)[0].to_bytes(self.curve.field_bytes, "big")

    def sign(self, message, random):
        private = ecdsa.Private_key(self._public(), self.d)
        while True:
            try:
                made = private.sign(self._digest(message), random.randrange(1, self.curve.order))
            except ecdsa.RSZeroError:
                continue
            return util.sigencode_der(int(made.r), int(made.s), self.curve.order)

    def accepts(self, signature, message):
        r, s = util.sigdecode_der(signature, self.curve.order)
        order, z = self.curve.order, self._digest(message)
        if not (0 < r < order and 0 < s < order):
            return False
        # On a small curve python-ecdsa's sum of two multiples is now and then wrong, as for
        # 61G + 142(134G) with p = 251. Knowing d, one multiplication does.
        point = self.multiple((z + r * self.d) * pow(s, -1, order) % order, self.curve.generator)
        return point is not None and point[0] % order == r

    def _public(self):
        point = ellipticcurve.PointJacobi(self._field, *self.point, 1, self.curve.order)
        return ecdsa.Public_key(self._generator, point, verify=False)

    def _digest(self, message):
        digest = int.from_bytes(hashlib.sha256(message).digest(), "big")
        return digest >> max(0, 256 - self.curve.order.bit_length())

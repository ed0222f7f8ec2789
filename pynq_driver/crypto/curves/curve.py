"""The parameters of one curve."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from pynq_driver.common import display
from pynq_driver.crypto.curves import checks
from pynq_driver.crypto.curves.checks import Point

SM2_OID = "1.2.156.10197.1.301"


@dataclass(frozen=True, init=False, repr=False)
class Curve:
    """y^2 = x^3 + ax + b over GF(p), with a generator of odd prime order.

    The parameters are checked when the curve is made; their strength is not. Curves with the same
    parameters are equal, whatever their names. The cofactor is derived where it is determined.
    """

    p: int
    a: int
    b: int
    generator: Point
    order: int
    cofactor: int
    name: str = field(compare=False)
    oid: str | None = field(compare=False)
    binary: ClassVar[bool] = False
    """Whether it is a `BinaryCurve`."""

    def __init__(
        self,
        *,
        p: int,
        a: int,
        b: int,
        generator: Point,
        order: int,
        cofactor: int | None = None,
        name: str | None = None,
    ) -> None:
        (p, a, b, order), generator, cofactor = checks.as_integers(
            (p, a, b, order), generator, cofactor
        )
        checks.check_prime("p", p, above=3)
        checks.check_prime("the order", order, above=2, max_bits=checks.MAX_ORDER_BITS)
        checks.check_length("the cofactor", cofactor or 0)
        a, b = a % p, b % p
        checks.check_group(p, a, b, generator, order)
        vars(self).update(
            p=p,
            a=a,
            b=b,
            generator=generator,
            order=order,
            cofactor=checks.settle_cofactor(p, a, b, order, cofactor),
            name=name or f"a custom {p.bit_length()}-bit curve",
            oid=None,
        )

    @classmethod
    def _unchecked(cls, **fields: Any) -> "Curve":
        """For the named curves, which tests hold to OpenSSL's parameters instead."""
        curve = object.__new__(cls)
        vars(curve).update(fields)
        return curve

    @property
    def sm2(self) -> bool:
        """Whether its keys sign and encrypt as SM2 does, in place of ECDSA and ECIES."""
        return self.oid == SM2_OID

    @property
    def default_hash(self) -> str:
        """SM3 for SM2, else the shortest of SHA-256, SHA-384 and SHA-512 that covers the order."""
        if self.sm2:
            return "sm3"
        bits = self.order.bit_length()
        return "sha256" if bits <= 256 else "sha384" if bits <= 384 else "sha512"

    @cached_property
    def field_bytes(self) -> int:
        """The length of an encoded coordinate, and of a shared secret."""
        return checks.field_bytes(self.p)

    @cached_property
    def order_bytes(self) -> int:
        """The length of an encoded scalar: half of a raw signature."""
        return (self.order.bit_length() + 7) // 8

    def contains(self, point: Point) -> bool:
        """Whether both coordinates lie in 0..p-1 and satisfy the curve's equation."""
        return checks.is_on_curve(point, self.p, self.a, self.b)

    def negate(self, point: Point) -> Point:
        """The opposite of a point of the curve."""
        x, y = point
        return x, -y % self.p

    def __repr__(self) -> str:
        if self.oid:
            return f"<Curve {self.name}>"
        return (
            f"Curve(p={self.p}, a={self.a}, b={self.b}, generator={self.generator}, "
            f"order={self.order}, cofactor={self.cofactor})"
        )

    def _repr_html_(self) -> str:
        if self.binary:
            equation = f"y² + xy = x³ + ax² + b over GF(2^{self.p.bit_length() - 1})"
        else:
            equation = "y² = x³ + ax + b over GF(p)"
        x, y = self.generator
        modulus = {"Polynomial" if self.binary else "p": self.p}
        rest = {
            "Generator's x": x,
            "Generator's y": y,
            "Order": self.order,
            "Cofactor": self.cofactor,
        }
        return display.facts(
            f"{self.name}: {equation}", {**modulus, "a": self.a, "b": self.b, **rest}
        )

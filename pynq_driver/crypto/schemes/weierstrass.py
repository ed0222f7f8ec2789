"""Keys on a Weierstrass curve: a scalar, and its multiple of the generator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from hw.spec.core import Core
from hw.spec.polynomials import field_size
from pynq_driver.common.arguments import BytesLike, as_integer
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.curves.points import as_point, encode_point, encoded_length, pack_point
from pynq_driver.crypto.curves.served import serves
from pynq_driver.crypto.schemes import arithmetic
from pynq_driver.crypto.schemes.blinding import random_nonzero, secret_stage
from pynq_driver.crypto.schemes.family import Family, PrivateHalf, PublicHalf, Secret
from pynq_driver.crypto.schemes.operation import Steps
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.stage import Stage
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor import Tally
from pynq_driver.errors import InvalidKey


class Weierstrass(Family):
    """The keys of one curve. `scheme` gives its signature, agreement and encryption, by number."""

    def __init__(self, curve: Curve, scheme: Callable[[int], Any]) -> None:
        self.curve, self.name, self._scheme = curve, curve.name, scheme

    signature: Any = property(lambda self: self._scheme(0))
    agreement: Any = property(lambda self: self._scheme(1))
    encryption: Any = property(lambda self: self._scheme(2))

    def served_by(self, core: Core) -> bool:
        return serves(core, self.curve)

    def secret(self, runner: Runner, value: Any) -> Scalar:
        if not 0 < (d := as_integer("d", value, InvalidKey)) < self.curve.order:
            raise InvalidKey(f"a private key on {self.name} must lie in 1..order-1")
        return Scalar(runner, self, d)

    def random_secret(self, runner: Runner) -> Scalar:
        return Scalar(runner, self, random_scalar(self.curve))

    def public_value(self, runner: Runner, given: Any) -> Point:
        curve = self.curve
        if isinstance(given, PublicHalf) and isinstance(theirs := given._family, Weierstrass):
            if theirs is not self and theirs.curve != curve:
                raise InvalidKey(f"the public key is on {theirs.name}, not on {self.name}")
            return given._value
        point = as_point(curve, given)
        if curve.cofactor > 1 and arithmetic.multiply(runner, curve, curve.order, point):
            raise InvalidKey("the point is on the curve, but outside the generator's subgroup")
        return point

    def encode(self, public: Point) -> bytes:
        return encode_point(self.curve, public)

    def encoded_length(self, data: BytesLike) -> int:
        return encoded_length(self.curve, bytes(data[:1]))


def random_scalar(curve: Curve) -> int:
    """Draw a private key."""
    return random_nonzero(curve.order)


class Scalar(Secret):
    """A secret d in 1..order-1."""

    family: Weierstrass

    def __init__(self, runner: Runner, family: Weierstrass, d: int) -> None:
        super().__init__(runner, family)
        self.curve, self.d = family.curve, d
        self._in_openssl: Any = None

    def derive_public(self, twice: bool) -> Point:
        return _PublicPoint(self, twice).one(b"")

    def times(self, point: Point) -> Point:
        """Multiply a point of the generator's group by d."""
        curve = self.curve
        stage = self.stage(arithmetic.point_routines().multiply_by_key, [[curve.field_bytes] * 2])
        job = arithmetic.PointJob(self.runner, curve, stage, finite=True)
        return job.one(pack_point(curve, point))

    def stage(self, formula: Any, columns: Sequence[Sequence[int]], d: int | None = None) -> Stage:
        """Prepare a formula that takes d first, and gives coordinates."""
        curve = self.curve
        sizes = curve.field_bytes, field_size(curve.p)
        return secret_stage(self.runner, formula, curve, [d or self.d], columns, *sizes)

    def in_openssl(self, routine: Routine, tally: Tally) -> Any:
        """Give the key as an `OpenSslKey` if that is to do this routine's work, and else None."""
        if not self.runner.takes_openssl(routine, tally):
            return None
        from pynq_driver.crypto.schemes.openssl import OpenSslKey, pyca_curve

        if not pyca_curve(self.curve):
            return None
        self._in_openssl = self._in_openssl or OpenSslKey(self.curve, self.d)
        self.runner.note_openssl(tally)
        return self._in_openssl


def scalar_of(key: object) -> Scalar | None:
    """Give the secret of a private key on a Weierstrass curve, or None for anything else."""
    return key._secret if isinstance(key, PrivateHalf) and isinstance(key._secret, Scalar) else None


class _PublicPoint(arithmetic.PointJob):
    def __init__(self, secret: Scalar, twice: bool) -> None:
        stage = secret.stage(arithmetic.point_routines().public_point, [])
        super().__init__(secret.runner, secret.curve, stage, finite=True, twice=twice)
        self._secret = secret

    def steps(self, rows: Sequence[Any], tally: Tally) -> Steps:
        if key := self._secret.in_openssl(self._stage.routine, tally):
            return [key.point()], {}
        return (yield from super().steps(rows, tally))

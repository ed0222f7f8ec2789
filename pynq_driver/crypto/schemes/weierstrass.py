"""Keys on a Weierstrass curve: a scalar, and its multiple of the generator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, cast

from hw.spec.core import Core
from hw.spec.polynomials import field_size
from pynq_driver.common.arguments import BytesLike, as_integer
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.curves.points import as_point, encode_point, encoded_length, pack_point
from pynq_driver.crypto.curves.served import serves
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.formula import Formula
from pynq_driver.crypto.formulas.randomness import random_nonzero
from pynq_driver.crypto.schemes import arithmetic
from pynq_driver.crypto.schemes.blinding import secret_stage
from pynq_driver.crypto.schemes.columns import joined, split, unpack_pair
from pynq_driver.crypto.schemes.family import Family, PrivateHalf, PublicHalf
from pynq_driver.crypto.schemes.operation import Errors, Operation, Steps, errors_of
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import LocalSecret, Secret, SlotSecret
from pynq_driver.crypto.schemes.stage import Stage
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor import Tally
from pynq_driver.errors import InvalidKey


class Weierstrass(Family):
    """The keys of one curve. `scheme` loads its "signature", "agreement" or "encryption"."""

    def __init__(self, curve: Curve, scheme: Callable[[str], Any]) -> None:
        self.curve, self.name, self._scheme = curve, curve.name, scheme

    signature: Any = property(lambda self: self._scheme("signature"))
    agreement: Any = property(lambda self: self._scheme("agreement"))
    encryption: Any = property(lambda self: self._scheme("encryption"))

    def served_by(self, core: Core) -> bool:
        return serves(core, self.curve)

    def secret(self, value: Any) -> LocalSecret:
        if not 0 < (d := as_integer("d", value, InvalidKey)) < self.curve.order:
            raise InvalidKey(f"a private key on {self.name} must lie in 1..order-1")
        return SlotSecret(self, d)

    def random_secret(self) -> LocalSecret:
        return SlotSecret(self, random_scalar(self.curve))

    def derive_public(self, runner: Runner, secret: LocalSecret, twice: bool) -> Point:
        return unpack_pair(_PublicPoint(runner, secret, twice).one(None))

    def multiplier(self, runner: Runner, secret: LocalSecret) -> Operation:
        """Prepare to multiply points by a key."""
        return _Multiplier(runner, secret)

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


def secret_on_curve(key: object) -> Secret | None:
    """Give the secret of a private key on a Weierstrass curve, or None for anything else."""
    is_one = isinstance(key, PrivateHalf) and isinstance(key._secret.family, Weierstrass)
    return cast(PrivateHalf, key)._secret if is_one else None


class ScalarOperation(Operation):
    """An operation on a private scalar that is in this process."""

    def __init__(self, runner: Runner, secret: LocalSecret, *, twice: bool = False) -> None:
        super().__init__(runner, twice=twice)
        self._secret = secret
        self._curve: Curve = secret.family.curve

    def _point_stage(self, formula: Formula, d: int, columns: Sequence[Sequence[int]]) -> Stage:
        """Prepare a formula that takes d first, and gives coordinates."""
        sizes = self._curve.field_bytes, field_size(self._curve.p)
        return secret_stage(self.runner, formula, self._curve, [d], columns, *sizes)

    def _checked_points(self, stage: Stage, results: bytes) -> tuple[list[bytes], Errors]:
        """Give each job's x and y, and an error for each that is not a point of the curve."""
        column, faults = stage.outputs(results)
        points = split(column, 2 * self._curve.field_bytes)
        for row, point in enumerate(points):
            if not self._curve.contains(unpack_pair(point)):
                faults.setdefault(row, Fault.CORRUPT)
        return points, errors_of(faults)

    def _in_openssl(self, routine: Routine, tally: Tally) -> Any:
        """Give the key as an `OpenSslKey` if that is to do this routine's work, and else None."""
        if not (self.runner.takes_openssl(routine, tally) and self._openssl_key):
            return None
        self.runner.note_openssl(tally)
        return self._openssl_key

    @cached_property
    def _openssl_key(self) -> Any:
        from pynq_driver.crypto.schemes.openssl import OpenSslKey, pyca_curve

        return OpenSslKey(self._curve, self._secret.value) if pyca_curve(self._curve) else None


class _PublicPoint(ScalarOperation):
    """Computes the key's multiple of the generator, as x and y."""

    def __init__(self, runner: Runner, secret: LocalSecret, twice: bool) -> None:
        super().__init__(runner, secret, twice=twice)
        self._stage = self._point_stage(arithmetic.point_routines().public_point, secret.value, [])

    def steps(self, rows: Sequence[None], tally: Tally) -> Steps:
        if key := self._in_openssl(self._stage.routine, tally):
            return [pack_point(self._curve, key.point())], {}
        return self._checked_points(self._stage, (yield self._stage.jobs()))


class _Multiplier(ScalarOperation):
    """Takes points of the generator's group to their multiples by the key, as x and y."""

    def __init__(self, runner: Runner, secret: LocalSecret) -> None:
        super().__init__(runner, secret, twice=runner.verify_results)
        formula = arithmetic.point_routines().multiply_by_key
        self._stage = self._point_stage(formula, secret.value, [[self._curve.field_bytes] * 2])

    def row(self, item: Any) -> bytes:
        return pack_point(self._curve, self._secret.family.public_value(self.runner, item))

    def steps(self, rows: Sequence[bytes], tally: Tally) -> Steps:
        return self._checked_points(self._stage, (yield self._stage.jobs(joined(rows))))

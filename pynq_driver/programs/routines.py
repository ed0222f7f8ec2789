"""ECDSA, SM2, ECDH and point arithmetic, each as one job from affine inputs to affine outputs.

A blinded routine takes a random mask, nonzero in both fields, and then the inputs of its plain
twin, with each secret as two shares that add up to it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import IntFlag
from functools import lru_cache
from inspect import signature

from pynq_driver.compiler.graph import Routine
from pynq_driver.compiler.language import (
    Element,
    Field,
    Word,
    fault_if,
    fault_unless,
    select,
    trace,
)
from pynq_driver.curves import Curve
from pynq_driver.programs.fixed_base import add_generator_multiple
from pynq_driver.programs.ladder import co_z_ladder, has_regular_order, multiple
from pynq_driver.programs.points import (
    Affine,
    Projective,
    add,
    infinity,
    is_on_curve,
    lift,
    to_affine,
)

_Formula = Callable[..., Sequence[Word]]


class Fault(IntFlag):
    """Why a job has no outputs. With BAD_POINT, the other bits mean nothing."""

    BAD_POINT = 1
    BAD_SIGNATURE = 2
    INFINITY = 4
    ZERO_SIGNATURE = 8
    CORRUPT = 16
    """The result failed its check, so the computation itself went wrong."""


def _value_bits(curve: Curve) -> int:
    """Rounded up, so that a job takes any value of the curve's length in bytes."""
    return -(-max(curve.p, curve.order).bit_length() // 16) * 16


def _routine(
    *, secret: bool, step: bool = True
) -> Callable[[_Formula], Callable[[Curve], Routine]]:
    """Make a formula over (curve, *words) a cached factory of routines.

    A protocol `step` has a counterpart of its name in `supervisor.assisted`.
    """

    def decorate(formula: _Formula) -> Callable[[Curve], Routine]:
        @lru_cache(maxsize=32)
        def factory(curve: Curve) -> Routine:
            inputs = len(signature(formula).parameters) - 1
            routine = trace(
                lambda *values: formula(curve, *values),
                name=formula.__name__,
                inputs=inputs,
                bits=_value_bits(curve),
                secret=secret,
            )
            return replace(routine, curve=curve) if step else routine

        return factory

    return decorate


@_routine(secret=True)
def public_point(curve: Curve, d: Word) -> Sequence[Word]:
    point = add_generator_multiple(curve, infinity(curve), Field(curve.order)(d))
    return [coordinate.residue() for coordinate in _checked_result(curve, point)]


@_routine(secret=True)
def sign(curve: Curve, d: Word, k: Word, z: Word) -> Sequence[Word]:
    scalars = Field(curve.order)
    nonce = scalars(k)
    take_inverse = (scalars(d) + 1 if curve.sm2 else nonce).start_inverse()
    point = add_generator_multiple(curve, infinity(curve), nonce)
    return _signature(curve, point, take_inverse(), scalars(d), nonce, scalars(z))


@_routine(secret=True, step=False)
def blinded_public_point(curve: Curve, mask: Word, d1: Word, d2: Word) -> Sequence[Word]:
    point = _generator_by_shares(curve, mask, d1, d2)
    return [coordinate.residue() for coordinate in _checked_result(curve, point)]


@_routine(secret=True, step=False)
def blinded_sign(
    curve: Curve, mask: Word, d1: Word, d2: Word, k1: Word, k2: Word, z: Word
) -> Sequence[Word]:
    scalars = Field(curve.order)
    unit = scalars(mask)
    d, k = _joined(unit, d1, d2), _joined(unit, k1, k2)
    take_inverse = (d + unit if curve.sm2 else k).start_inverse()
    point = _generator_by_shares(curve, mask, k1, k2)
    return _signature(curve, point, take_inverse(), d, k, scalars(z), unit)


def _joined(mask: Element, first: Word, second: Word) -> Element:
    """Shares meet only under a mask, which later cancels."""
    return mask * mask.field(first) + mask * mask.field(second)


def _signature(
    curve: Curve,
    point: Projective,
    inverse: Element,
    d: Element,
    k: Element,
    z: Element,
    unit: Element | int = 1,
) -> Sequence[Word]:
    """d, k and what `inverse` inverts are all multiplied by `unit`."""
    r = z.field(_checked_result(curve, point).x.residue())
    if curve.sm2:
        r += z
        s = inverse * (k - r * d)
        fault_if((r * unit + k).is_zero(), Fault.ZERO_SIGNATURE)
    else:
        s = inverse * (r * d + z * unit)
    fault_if(r.is_zero() | s.is_zero(), Fault.ZERO_SIGNATURE)
    return r.residue(), s.residue()


@_routine(secret=True)
def check_nonce(curve: Curve, d: Word, k: Word, z: Word, r: Word, s: Word) -> Sequence[Word]:
    """Given `sign`'s inputs and outputs. A signature made with a spoiled nonce still verifies."""
    return _check_equation(curve, *map(Field(curve.order), (d, k, z, r, s)))


@_routine(secret=True, step=False)
def blinded_check_nonce(
    curve: Curve, mask: Word, d1: Word, d2: Word, k1: Word, k2: Word, z: Word, r: Word, s: Word
) -> Sequence[Word]:
    unit, *public = map(Field(curve.order), (mask, z, r, s))
    return _check_equation(curve, _joined(unit, d1, d2), _joined(unit, k1, k2), *public, unit=unit)


def _check_equation(curve: Curve, *values: Element, unit: Element | int = 1) -> Sequence[Word]:
    d, k, z, r, s = values
    left, right = (s * (d + unit), k - r * d) if curve.sm2 else (s * k, r * d + z * unit)
    fault_unless(left.equals(right), Fault.CORRUPT)
    return ()


@_routine(secret=False)
def verify(curve: Curve, x: Word, y: Word, r: Word, s: Word, z: Word) -> Sequence[Word]:
    """Gives the r that it found, so that acceptance does not hang on one bit."""
    scalars = Field(curve.order)
    r_scalar, s_scalar = (_in_range(scalars, value, Fault.BAD_SIGNATURE) for value in (r, s))
    take_inverse = None if curve.sm2 else s_scalar.start_inverse()
    fault_if(r_scalar.is_zero() | s_scalar.is_zero(), Fault.BAD_SIGNATURE)
    key, digest = _checked_input(curve, x, y), scalars(z)
    if take_inverse is None:
        of_key, of_generator = r_scalar + s_scalar, s_scalar
        fault_if(of_key.is_zero(), Fault.BAD_SIGNATURE)
    else:
        w = take_inverse()
        of_key, of_generator = r_scalar * w, digest * w
    point = multiple(curve, of_key.residue(), curve.order.bit_length(), key)
    point = add_generator_multiple(curve, point, of_generator)
    found = scalars(_checked_result(curve, point, Fault.BAD_SIGNATURE).x.residue())
    found += digest if curve.sm2 else 0
    fault_unless((found - r_scalar).is_zero(), Fault.BAD_SIGNATURE)
    return [found.residue()]


@_routine(secret=True)
def mix_secrets(curve: Curve, d: Word, weight: Word, ephemeral: Word) -> Sequence[Word]:
    """The scalar of SM2's key exchange."""
    scalars = Field(curve.order)
    return [(scalars(d) + scalars(weight) * scalars(ephemeral)).residue()]


@_routine(secret=True)
def exchange(curve: Curve, d: Word, x: Word, y: Word) -> Sequence[Word]:
    point = multiple(curve, d, curve.order.bit_length(), _checked_input(curve, x, y))
    return [_checked_result(curve, point).x.residue()]


@_routine(secret=True)
def multiply(curve: Curve, k: Word, x: Word, y: Word) -> Sequence[Word]:
    point = multiple(curve, k, _value_bits(curve), _checked_input(curve, x, y))
    return [coordinate.residue() for coordinate in _checked_result(curve, point)]


@_routine(secret=True, step=False)
def blinded_exchange(
    curve: Curve, mask: Word, d1: Word, d2: Word, x: Word, y: Word
) -> Sequence[Word]:
    return _multiple_by_shares(curve, mask, d1, d2, x, y)[:1]


@_routine(secret=True, step=False)
def blinded_multiply(
    curve: Curve, mask: Word, d1: Word, d2: Word, x: Word, y: Word
) -> Sequence[Word]:
    return _multiple_by_shares(curve, mask, d1, d2, x, y)


def _generator_by_shares(curve: Curve, mask: Word, *shares: Word) -> Projective:
    point = Projective(*(value * Field(curve.p)(mask) for value in infinity(curve)))
    for share in shares:
        point = add_generator_multiple(curve, point, Field(curve.order)(share))
    return point


def _multiple_by_shares(
    curve: Curve, mask: Word, d1: Word, d2: Word, x: Word, y: Word
) -> Sequence[Word]:
    """The point lies in the generator's group, where shares count modulo the order."""
    base, scale = _checked_input(curve, x, y), Field(curve.p)(mask)
    parts = [multiple(curve, share, curve.order.bit_length(), base, scale) for share in (d1, d2)]
    return [coordinate.residue() for coordinate in _checked_result(curve, add(curve, *parts))]


@_routine(secret=True, step=False)
def bare_multiple(curve: Curve, k: Word, x: Word, y: Word) -> Sequence[Word]:
    """kP with no checks and nothing modulo the order. With a regular order, k is the ladder's."""
    base = Affine(*map(Field(curve.p), (x, y)))
    if has_regular_order(curve):
        point = co_z_ladder(curve, k, base)
    else:
        point = multiple(curve, k, _value_bits(curve), base)
    fault_if(point.z.is_zero(), Fault.INFINITY)
    return [coordinate.residue() for coordinate in to_affine(point)]


@_routine(secret=True)
def fold_scalar(curve: Curve, high: Word, low: Word) -> Sequence[Word]:
    """high * 2^bits + low, modulo the order."""
    scalars = Field(curve.order)
    return [(scalars(high) * (1 << _value_bits(curve)) + scalars(low)).residue()]


@_routine(secret=False)
def add_points(curve: Curve, x1: Word, y1: Word, x2: Word, y2: Word) -> Sequence[Word]:
    p, q = _checked_input(curve, x1, y1), _checked_input(curve, x2, y2)
    if curve.binary:
        return [value.residue() for value in _checked_result(curve, add(curve, lift(p), lift(q)))]
    same_x = (q.x - p.x).is_zero()
    rise = select(same_x, 3 * (p.x * p.x) + curve.a, q.y - p.y)
    run = select(same_x, p.y + q.y, q.x - p.x)
    fault_if(run.is_zero(), Fault.INFINITY)
    slope = rise * run.inverse()
    x = slope * slope - p.x - q.x
    return x.residue(), (slope * (p.x - x) - p.y).residue()


def _in_range(field: Field, value: Word, fault: Fault) -> Element:
    element = field(value)
    fault_unless(element.residue().equals(value), fault)
    return element


def _checked_input(curve: Curve, x: Word, y: Word) -> Affine:
    point = Affine(*(_in_range(Field(curve.p), value, Fault.BAD_POINT) for value in (x, y)))
    fault_unless(is_on_curve(curve, point), Fault.BAD_POINT)
    return point


def _checked_result(curve: Curve, point: Projective, if_infinite: Fault = Fault.INFINITY) -> Affine:
    at_infinity = point.z.is_zero()
    fault_if(at_infinity, if_infinite)
    result = to_affine(point)
    fault_unless(at_infinity | is_on_curve(curve, result), Fault.CORRUPT)
    return result

"""ECDSA, SM2, ECDH and point arithmetic, each as one job from affine inputs to affine outputs."""

from collections.abc import Sequence

from pynq_driver.compiler.language import Element, Field, Word, fault_if, fault_unless, select
from pynq_driver.curves import Curve
from pynq_driver.programs.checks import (
    Fault,
    checked_input,
    checked_residues,
    checked_result,
    in_range,
)
from pynq_driver.programs.factory import on_key, routine, value_bits
from pynq_driver.programs.fixed_base import add_generator_multiple
from pynq_driver.programs.ladder import co_z_ladder, has_regular_order, multiple
from pynq_driver.programs.points import Affine, Projective, add, infinity, lift, to_affine


@on_key(gives_public=True)
def public_point(curve: Curve, d: Word) -> Sequence[Word]:
    point = add_generator_multiple(curve, infinity(curve), Field(curve.order)(d))
    return checked_residues(curve, point)


@on_key(gives_public=True)
def sign(curve: Curve, d: Word, k: Word, z: Word) -> Sequence[Word]:
    scalars = Field(curve.order)
    nonce = scalars(k)
    take_inverse = (scalars(d) + 1 if curve.sm2 else nonce).start_inverse()
    point = add_generator_multiple(curve, infinity(curve), nonce)
    return signature(curve, point, take_inverse(), scalars(d), nonce, scalars(z))


def signature(
    curve: Curve,
    point: Projective,
    inverse: Element,
    d: Element,
    k: Element,
    z: Element,
    unit: Element | int = 1,
) -> Sequence[Word]:
    """d, k and what `inverse` inverts are all multiplied by `unit`."""
    r = z.field(checked_result(curve, point).x.residue())
    if curve.sm2:
        r += z
        s = inverse * (k - r * d)
        fault_if((r * unit + k).is_zero(), Fault.ZERO_SIGNATURE)
    else:
        s = inverse * (r * d + z * unit)
    fault_if(r.is_zero() | s.is_zero(), Fault.ZERO_SIGNATURE)
    return r.residue(), s.residue()


@on_key(gives_public=True)
def check_nonce(curve: Curve, d: Word, k: Word, z: Word, r: Word, s: Word) -> Sequence[Word]:
    """Given `sign`'s inputs and outputs. A signature made with a spoiled nonce still verifies."""
    return check_equation(curve, *map(Field(curve.order), (d, k, z, r, s)))


def check_equation(curve: Curve, *values: Element, unit: Element | int = 1) -> Sequence[Word]:
    d, k, z, r, s = values
    left, right = (s * (d + unit), k - r * d) if curve.sm2 else (s * k, r * d + z * unit)
    fault_unless(left.equals(right), Fault.CORRUPT)
    return ()


@routine(secret=False)
def verify(curve: Curve, x: Word, y: Word, r: Word, s: Word, z: Word) -> Sequence[Word]:
    """Gives the r that it found, so that acceptance does not hang on one bit."""
    scalars = Field(curve.order)
    r_scalar, s_scalar = (in_range(scalars, value, Fault.BAD_SIGNATURE) for value in (r, s))
    take_inverse = None if curve.sm2 else s_scalar.start_inverse()
    fault_if(r_scalar.is_zero() | s_scalar.is_zero(), Fault.BAD_SIGNATURE)
    key, digest = checked_input(curve, x, y), scalars(z)
    if take_inverse is None:
        of_key, of_generator = r_scalar + s_scalar, s_scalar
        fault_if(of_key.is_zero(), Fault.BAD_SIGNATURE)
    else:
        w = take_inverse()
        of_key, of_generator = r_scalar * w, digest * w
    point = multiple(curve, of_key.residue(), curve.order.bit_length(), key)
    point = add_generator_multiple(curve, point, of_generator)
    found = scalars(checked_result(curve, point, Fault.BAD_SIGNATURE).x.residue())
    found += digest if curve.sm2 else 0
    fault_unless((found - r_scalar).is_zero(), Fault.BAD_SIGNATURE)
    return [found.residue()]


@on_key(gives_public=False)
def mix_secrets(curve: Curve, d: Word, weight: Word, ephemeral: Word) -> Sequence[Word]:
    """The scalar of SM2's key exchange."""
    scalars = Field(curve.order)
    return [(scalars(d) + scalars(weight) * scalars(ephemeral)).residue()]


@on_key(gives_public=False)
def exchange(curve: Curve, d: Word, x: Word, y: Word) -> Sequence[Word]:
    point = multiple(curve, d, curve.order.bit_length(), checked_input(curve, x, y))
    return [checked_result(curve, point).x.residue()]


@routine(secret=True)
def multiply(curve: Curve, k: Word, x: Word, y: Word) -> Sequence[Word]:
    point = multiple(curve, k, value_bits(curve), checked_input(curve, x, y))
    return checked_residues(curve, point)


@routine(secret=True, step=False)
def bare_multiple(curve: Curve, k: Word, x: Word, y: Word) -> Sequence[Word]:
    """kP with no checks and nothing modulo the order. With a regular order, k is the ladder's."""
    base = Affine(*map(Field(curve.p), (x, y)))
    if has_regular_order(curve):
        point = co_z_ladder(curve, k, base)
    else:
        point = multiple(curve, k, value_bits(curve), base)
    fault_if(point.z.is_zero(), Fault.INFINITY)
    return [coordinate.residue() for coordinate in to_affine(point)]


@routine(secret=True)
def fold_scalar(curve: Curve, high: Word, low: Word) -> Sequence[Word]:
    """high * 2^bits + low, modulo the order."""
    scalars = Field(curve.order)
    return [(scalars(high) * (1 << value_bits(curve)) + scalars(low)).residue()]


@routine(secret=False)
def add_points(curve: Curve, x1: Word, y1: Word, x2: Word, y2: Word) -> Sequence[Word]:
    p, q = checked_input(curve, x1, y1), checked_input(curve, x2, y2)
    if curve.binary:
        return checked_residues(curve, add(curve, lift(p), lift(q)))
    same_x = (q.x - p.x).is_zero()
    rise = select(same_x, 3 * (p.x * p.x) + curve.a, q.y - p.y)
    run = select(same_x, p.y + q.y, q.x - p.x)
    fault_if(run.is_zero(), Fault.INFINITY)
    slope = rise * run.inverse()
    x = slope * slope - p.x - q.x
    return x.residue(), (slope * (p.x - x) - p.y).residue()

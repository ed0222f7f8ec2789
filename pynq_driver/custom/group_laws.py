"""The built-in schemes' formulas, behind one interface for both forms of curve.

Each takes and gives flat sequences of traced values. A point is its projective coordinates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas import edwards, points
from pynq_driver.crypto.formulas.checks import checked_input, checked_residues, in_range
from pynq_driver.crypto.formulas.edwards import Extended
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.group import Group
from pynq_driver.crypto.formulas.masks import mask_in
from pynq_driver.crypto.formulas.points import Affine, Projective
from pynq_driver.crypto.formulas.redundancy import opposite, twice
from pynq_driver.crypto.formulas.roots import square_root
from pynq_driver.engine.compiler.language import Element, Field, Word, fault_unless, select

Coordinates = Sequence[Element]


@dataclass(frozen=True)
class WeierstrassLaw:
    """A curve with no point of order 2, on which the addition is complete."""

    curve: Curve

    @property
    def name(self) -> str:
        return self.curve.name

    @property
    def numbers(self) -> tuple[int, int, tuple[int, int]]:
        """Its prime, its order and its generator."""
        return self.curve.p, self.curve.order, self.curve.generator

    def lifted(self, x: Element, y: Element) -> Coordinates:
        return points.lift(Affine(x, y))

    def identity(self) -> Coordinates:
        return points.infinity(self.curve)

    def checked(self, x: Word, y: Word) -> Coordinates:
        return self.lifted(*checked_input(self.curve, x, y))

    def decompressed(self, x: Word, odd: Word) -> Coordinates:
        curve, abscissa = self.curve, in_range(Field(self.curve.p), x, Fault.BAD_POINT)
        root = square_root((abscissa * abscissa + curve.a) * abscissa + curve.b)
        y = select(twice(root.residue).bit(0) ^ odd, opposite(root), root)
        fault_unless(points.is_on_curve(curve, Affine(abscissa, y)), Fault.BAD_POINT)
        return self.lifted(abscissa, y)

    def sum(self, *both: Element) -> Coordinates:
        return points.add(self.curve, Projective(*both[:3]), Projective(*both[3:]))

    def opposite(self, x: Element, y: Element, z: Element) -> Coordinates:
        return x, opposite(y), z

    def residues(self, *point: Element) -> Sequence[Word]:
        return checked_residues(self.curve, Projective(*point))

    def is_identity(self, *point: Element) -> Sequence[Word]:
        return [self._finite(Projective(*point))[0]]

    def generator_multiple(self, random: Any, k: Element) -> Coordinates:
        return Group(self.curve).masked_by(random).generator_multiple(k)

    def affine_multiple(self, random: Any, k: Element, *point: Element) -> Coordinates:
        group, bits = Group(self.curve).masked_by(random), self.curve.order.bit_length()
        return group.multiple(twice(k.residue), bits, Affine(*point[:2]))

    def multiple(self, random: Any, k: Element, *point: Element) -> Coordinates:
        infinite, words = self._finite(Projective(*point))
        base = self.checked(*words)
        found = Projective(*self.affine_multiple(random, k, *base))
        return points.choose(infinite, points.infinity(self.curve), found)

    def _finite(self, point: Projective) -> tuple[Word, Sequence[Word]]:
        """Whether it is infinity, and its checked x and y, or in that case the generator's."""
        infinite = twice(point.z.is_zero)
        fault_unless(~infinite | point.x.is_zero() & ~point.y.is_zero(), Fault.CORRUPT)
        generator = Projective(*self.lifted(*map(point.z.field, self.curve.generator)))
        return infinite, self.residues(*points.choose(infinite, generator, point))


@dataclass(frozen=True)
class EdwardsLaw:
    """Ed25519's curve."""

    name = "Ed25519"
    numbers = edwards.PRIME, edwards.ORDER, edwards.BASE

    def lifted(self, x: Element, y: Element) -> Coordinates:
        return edwards.extended(x, y)

    def identity(self) -> Coordinates:
        return self.lifted(edwards.FIELD(0), edwards.FIELD(1))

    def checked(self, *words: Word) -> Coordinates:
        x, y = (in_range(edwards.FIELD, word, Fault.BAD_POINT) for word in words)
        fault_unless(edwards.is_on_curve(x, y), Fault.BAD_POINT)
        return self.lifted(x, y)

    def decompressed(self, y: Word, odd: Word) -> Coordinates:
        x = twice(edwards.x_for(edwards.FIELD(y), odd).residue)
        fault_unless(~(x.bit(0) ^ odd), Fault.BAD_POINT)  # Zero has no odd opposite.
        return self.checked(x, y)

    def sum(self, *both: Element) -> Coordinates:
        return edwards.add(Extended(*both[:4]), Extended(*both[4:]))

    def opposite(self, x: Element, y: Element, z: Element, t: Element) -> Coordinates:
        return opposite(x), y, z, opposite(t)

    def residues(self, *point: Element) -> Sequence[Word]:
        return edwards.checked_residues(Extended(*point))

    def is_identity(self, *point: Element) -> Sequence[Word]:
        return [self.residues(*point)[1].equals(1)]

    def generator_multiple(self, random: Any, k: Element) -> Coordinates:
        return edwards.base_multiple(k, mask_in(edwards.FIELD, random))

    def multiple(self, random: Any, k: Element, *point: Element) -> Coordinates:
        mask = mask_in(edwards.FIELD, random)
        masked = Extended(*(each * mask for each in point))
        return edwards.multiple(twice(k.residue), masked)

    affine_multiple = multiple

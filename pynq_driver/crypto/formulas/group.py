"""The point multiplications that a formula may ask for."""

from copy import copy
from functools import cached_property

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas import fixed_base, ladder
from pynq_driver.crypto.formulas.masks import mask_in
from pynq_driver.crypto.formulas.points import Affine, Projective, add
from pynq_driver.crypto.formulas.redundancy import twice
from pynq_driver.engine.compiler.language import Element, Field, Word


class Group:
    """A curve's points, multiplied in constant time inside the job.

    A formula asks for at most one multiplication, and is otherwise cheap. So a core that cannot
    run all of it can be given just that. The formula must check the scalars that it passes, and
    that the result lies on the curve. A fault in between then raises a fault or leaves the curve.
    """

    def __init__(self, curve: Curve) -> None:
        self.curve = curve
        self.scalars = Field(curve.order)
        self._random: Word | None = None

    def masked_by(self, random: Word) -> "Group":
        """Give the group of a job whose masks come from this random word. Call it first."""
        group = copy(self)
        group._random = random
        return group

    @cached_property
    def mask(self) -> Element:
        """The factor that hides scalars. It is 1 in a job without masks."""
        return self.scalars(1) if self._random is None else twice(self._scalar_mask)

    def _scalar_mask(self) -> Element:
        return mask_in(self.scalars, self._random)

    @cached_property
    def _first_z(self) -> Element:
        return mask_in(Field(self.curve.p), self._random)

    def checked_scalar(self, value: Word) -> Element:
        """Take a word modulo the order, twice."""
        return twice(lambda: self.scalars(value))

    def masked(self, *shares: Word) -> Element:
        """mask * a scalar, or * the sum of its shares, which thus meet only under the mask."""
        return sum((self.mask * self.scalars(share) for share in shares), self.scalars(0))

    def generator_multiple(self, k: Element) -> Projective:
        """k * generator."""
        return fixed_base.generator_multiple(self.curve, k, self._first_z)

    def multiple(self, k: Word, bits: int, point: Affine) -> Projective:
        """k * point, for any point of the curve and any k of `bits` bits."""
        return ladder.multiple(self.curve, k, bits, point, self._first_z)

    def double_multiple(self, of_generator: Element, of_key: Element, key: Affine) -> Projective:
        """of_generator * generator + of_key * key, for a key in the generator's group."""
        return ladder.double_multiple(self.curve, of_generator, of_key, key)

    def generator_by_shares(self, first: Word, *others: Word) -> Projective:
        """The generator times a scalar, or times each of its shares and then summed."""
        total = self.generator_multiple(self.checked_scalar(first))
        for share in map(self.checked_scalar, others):
            total = fixed_base.add_generator_multiple(self.curve, total, share, self._first_z)
        return total

    def multiple_by_shares(self, first: Word, second: Word, base: Affine) -> Projective:
        """first * base + second * base, for a base in the generator's group."""
        bits = self.curve.order.bit_length()
        return add(self.curve, *(self.multiple(share, bits, base) for share in (first, second)))

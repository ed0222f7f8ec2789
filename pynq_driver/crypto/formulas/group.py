"""The point multiplications that a formula may ask for."""

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas import fixed_base, ladder
from pynq_driver.crypto.formulas.points import Affine, Projective, add, infinity
from pynq_driver.engine.compiler.language import Element, Field, Word


class Group:
    """A curve's points, multiplied in constant time inside the job.

    A formula asks for at most one of the first three, and is otherwise cheap. So a core that cannot
    run all of it can be given just that multiplication.
    """

    def __init__(self, curve: Curve) -> None:
        self.curve = curve
        self.scalars = Field(curve.order)

    def generator_multiple(self, k: Element) -> Projective:
        """k * generator."""
        return fixed_base.generator_multiple(self.curve, k)

    def multiple(self, k: Word, bits: int, point: Affine) -> Projective:
        """k * point, for any point of the curve and any k of `bits` bits."""
        return ladder.multiple(self.curve, k, bits, point)

    def double_multiple(self, of_generator: Element, of_key: Element, key: Affine) -> Projective:
        """of_generator * generator + of_key * key, for a key in the generator's group."""
        return ladder.double_multiple(self.curve, of_generator, of_key, key)

    # Under blinding each secret comes as two shares that add up to it, with a random mask that is
    # not zero in either field.

    def masked_sum(self, mask: Element, first: Word, second: Word) -> Element:
        """mask * (first + second). Shares meet only under the mask, which later cancels."""
        return mask * self.scalars(first) + mask * self.scalars(second)

    def generator_by_shares(self, mask: Word, *shares: Word) -> Projective:
        """The sum of each share * generator, from infinity in coordinates scaled by the mask."""
        curve = self.curve
        point = Projective(*(value * Field(curve.p)(mask) for value in infinity(curve)))
        for share in shares:
            point = fixed_base.add_generator_multiple(curve, point, self.scalars(share))
        return point

    def multiple_by_shares(self, mask: Word, first: Word, second: Word, base: Affine) -> Projective:
        """first * base + second * base, each from a Z of `mask`, in the generator's group."""
        curve, scale = self.curve, Field(self.curve.p)(mask)
        bits = curve.order.bit_length()
        parts = [ladder.multiple(curve, share, bits, base, scale) for share in (first, second)]
        return add(curve, *parts)

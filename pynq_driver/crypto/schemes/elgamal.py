"""EC-ElGamal as in section 2.6.1 of Ananyi's thesis, with Koblitz's mapping of messages."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TypeAlias

from hw.spec.polynomials import field_size
from pynq_driver.common.arguments import as_integer, iterate
from pynq_driver.crypto.curves import Curve, get_curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.curves.points import as_point
from pynq_driver.crypto.schemes import arithmetic
from pynq_driver.crypto.schemes.columns import unpack_pair
from pynq_driver.crypto.schemes.family import PrivateHalf, PublicHalf
from pynq_driver.crypto.schemes.hashes import BytesLike, as_bytes
from pynq_driver.crypto.schemes.secret import LocalSecret
from pynq_driver.crypto.schemes.weierstrass import Weierstrass, random_scalar, secret_on_curve
from pynq_driver.errors import InvalidArgument, InvalidCiphertext, InvalidKey

Pair: TypeAlias = tuple[Point, Point | None]
# The mark leads each block, so that the block's own leading zeros survive.
_MARK = b"\x01"


class ElGamal:
    """EC-ElGamal encryption of points, numbers and bytes on one curve.

    For teaching only: anyone can alter a ciphertext unnoticed, and the mapping leaks by timing.
    A number m becomes the first point whose x is m * tries + j, for a j below `tries`.
    """

    def __init__(self, curve: str | Curve, *, tries: int = 256) -> None:
        self._curve, self._tries = get_curve(curve), as_integer("tries", tries)
        elements = field_size(self._curve.p)
        if not 0 < self._tries <= elements:
            raise InvalidArgument(f"tries must be 1 to {elements} on this curve")
        self._numbers = elements // self._tries

    def to_point(self, number: int) -> Point:
        """Map a number to a point."""
        if not 0 <= (number := as_integer("the number", number)) < self._numbers:
            raise InvalidArgument(f"the number must be 0 to {self._numbers - 1}")
        for x in range(number * self._tries, (number + 1) * self._tries):
            with suppress(InvalidKey):
                return as_point(self._curve, b"\x02" + x.to_bytes(self._curve.field_bytes, "big"))
        raise InvalidArgument(f"none of this number's {self._tries} tries is on the curve")

    def to_number(self, point: Point) -> int:
        """Map a point back to its number."""
        return as_point(self._curve, point)[0] // self._tries

    def encrypt_point(self, public: PublicHalf, point: Point, *, k: int | None = None) -> Pair:
        """Give (kG, point + kQ), with None for infinity. Set `k` only to follow an example."""
        self._check_public(public)
        runner, curve, point = public._runner, self._curve, as_point(self._curve, point)
        k = random_scalar(curve) if k is None else as_integer("k", k)
        if not 0 < k < curve.order:
            raise InvalidArgument("k must lie in 1..order-1")
        secret = LocalSecret(public._family, k)
        with runner.supervisor.call():
            mask = unpack_pair(secret.multiplier(runner).one(public))
            return secret.public(runner), arithmetic.add(runner, curve, point, mask)

    def decrypt_point(self, key: PrivateHalf, pair: Pair) -> Point:
        """Give the second point, less d times the first."""
        self._check_private(key)
        runner, secret, curve = key._runner, key._secret, self._curve
        with runner.supervisor.call():
            try:
                first, second = pair
                first = secret.family.public_value(runner, first)
                second = None if second is None else as_point(curve, second)
            except (TypeError, ValueError):
                raise InvalidCiphertext(f"a ciphertext is two points on {curve.name}") from None
            negated = PublicHalf(runner, secret.family, curve.negate(first))
            mask = unpack_pair(secret.multiplier(runner).one(negated))
            point = mask if second is None else arithmetic.add(runner, curve, second, mask)
        if point is None:
            raise InvalidCiphertext("the ciphertext decrypts to infinity, which is no message")
        return point

    def encrypt(self, public: PublicHalf, message: BytesLike) -> list[Pair]:
        """Give a pair for each block of the message."""
        self._check_public(public)
        message, size = as_bytes("a message", message), self._block_bytes()
        blocks = (_MARK + message[at : at + size] for at in range(0, len(message), size))
        points = [self.to_point(int.from_bytes(block, "big")) for block in blocks]
        with public._runner.supervisor.call():
            return [self.encrypt_point(public, point) for point in points]

    def decrypt(self, key: PrivateHalf, pairs: Iterable[Pair]) -> bytes:
        """Give the message that `encrypt` was given."""
        self._check_private(key)
        with key._runner.supervisor.call():
            points = [self.decrypt_point(key, pair) for pair in iterate("pairs", pairs)]
        size = self._curve.field_bytes
        blocks = [self.to_number(point).to_bytes(size, "big").lstrip(b"\0") for point in points]
        if not all(block.startswith(_MARK) for block in blocks):
            raise InvalidCiphertext("with this key, the pairs give no message that `encrypt` makes")
        return b"".join(block.removeprefix(_MARK) for block in blocks)

    def _block_bytes(self) -> int:
        if (size := (self._numbers.bit_length() - 2) // 8) < 1:
            raise InvalidArgument("a point of this curve holds no byte: use encrypt_point")
        return size

    def _check_public(self, key: object) -> None:
        if not (isinstance(key, PublicHalf) and isinstance(key._family, Weierstrass)):
            raise InvalidKey(f"a PublicKey is needed, not {type(key).__name__}")
        self._check_curve(key._family.curve)

    def _check_private(self, key: object) -> None:
        if (secret := secret_on_curve(key)) is None:
            raise InvalidKey(f"a PrivateKey is needed, not {type(key).__name__}")
        self._check_curve(secret.family.curve)

    def _check_curve(self, curve: Curve) -> None:
        if curve != self._curve:
            raise InvalidKey(f"the key is on {curve.name}, not on {self._curve.name}")

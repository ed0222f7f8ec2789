"""The rules in which ECDSA and SM2's signature differ."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.formulas.formula import Formula
from pynq_driver.crypto.schemes.dsa.fabric_routines import signing_in_slot
from pynq_driver.crypto.schemes.hashes import Hash, Identity
from pynq_driver.crypto.schemes.secret import LocalSecret
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.errors import InvalidArgument

Cut = Callable[[bytes, int], bytes]
"""Takes a column of digests, and their number, to a column of the numbers that are signed."""


class Rules(ABC):
    """A scheme's formulas, and how it turns a message into the number that is signed."""

    name: str
    sign: Formula
    """From d, k and z to r and s."""
    check_nonce: Formula
    """From d, k, z, r and s to nothing, with a fault unless they belong together."""
    verify: Formula
    """From the key's x and y, and r, s and z, to the r that it found."""
    mismatch: str
    """The error's text for a signature that is not valid."""

    @abstractmethod
    def owner(self, curve: Curve, id: Identity) -> bytes | None:
        """Check the signer's ID as a user gave it. None if digests do not depend on the signer."""

    @abstractmethod
    def hash_for(self, hash: Hash, curve: Curve, point: Point, owner: bytes) -> Hash:
        """Give what turns a message into the digest that this owner of this key signs."""

    @abstractmethod
    def cut(self, curve: Curve, digest_size: int) -> Cut | None:
        """Give what shortens such digests to at most the order's bytes. None if they fit."""

    @abstractmethod
    def check_signer(self, secret: LocalSecret, low_s: bool) -> None:
        """Raise if the key cannot sign, or not with `low_s`."""

    def sign_in_slot(self, curve: Curve, blocks: int, z_bytes: int = 0) -> Routine:
        """Give `sign` for a key in a slot, on a message of `blocks` blocks or a z of `z_bytes`."""
        return signing_in_slot(self.sign, curve, blocks, z_bytes)

    def recoverable_in_slot(self, curve: Curve, blocks: int, z_bytes: int = 0) -> Routine:
        """Give `sign_in_slot` for signatures with a recovery id, or raise."""
        return signing_in_slot(self.recoverable(curve)[0], curve, blocks, z_bytes)

    def recoverable(self, curve: Curve) -> tuple[Formula, Formula]:
        """Give `sign` and `verify` for signatures with a recovery id after s, or raise."""
        raise InvalidArgument(
            f"recovery belongs to ECDSA, and a key on {curve.name} does not use it"
        )

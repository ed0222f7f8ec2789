"""Keys as files hold them: plain values, bound to no device."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point

Parts: TypeAlias = tuple[Any, Any, Any]


@dataclass(frozen=True)
class StoredKey:
    """A key on a Weierstrass curve.

    A private key has `d`, and perhaps its `point`. A public key has only the point.
    """

    curve: Curve
    d: int | None = field(repr=False)
    point: Point | None

    @property
    def parts(self) -> Parts:
        """The curve, the private value and the public value."""
        return self.curve, self.d, self.point


@dataclass(frozen=True)
class StoredX25519:
    """An X25519 key. A private key has its `scalar`, and perhaps `u`. A public key has only `u`."""

    scalar: bytes | None = field(repr=False)
    u: bytes | None

    @property
    def parts(self) -> Parts:
        """The curve, the private value and the public value."""
        return "X25519", self.scalar, self.u


@dataclass(frozen=True)
class StoredEd25519:
    """An Ed25519 key. A private key has its `seed`, and perhaps its encoded `point`."""

    seed: bytes | None = field(repr=False)
    point: bytes | None

    @property
    def parts(self) -> Parts:
        """The curve, the private value and the public value."""
        return "Ed25519", self.seed, self.point


Stored: TypeAlias = StoredKey | StoredX25519 | StoredEd25519

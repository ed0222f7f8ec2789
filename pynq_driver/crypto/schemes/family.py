"""What a family of keys, and each kind of scheme, must offer. `families.py` lists the families."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple, Protocol, TypeAlias

from hw.spec.core import Core
from pynq_driver.common.arguments import BytesLike
from pynq_driver.crypto.schemes.hashes import Identity
from pynq_driver.crypto.schemes.operation import Operation
from pynq_driver.crypto.schemes.runner import Runner


class SignatureOptions(NamedTuple):
    """The keywords of `sign` and `verify`, as the caller gave them."""

    hash: str | None = None
    format: str = "der"
    id: Identity = None
    deterministic: bool = False
    low_s: bool = False


class SignatureScheme(Protocol):
    """Makes and checks signatures. Preparing an operation checks its options."""

    def signer(self, secret: Any, options: SignatureOptions) -> Operation:
        """Prepare to take messages to signatures."""

    def verifier(
        self, runner: Runner, family: Any, public: Any, options: SignatureOptions
    ) -> Operation:
        """Prepare to take (signature, message) to True, or to an `InvalidSignature`.

        Without a `public` value, each item has a key of its own before those two.
        """


class AgreementScheme(Protocol):
    """Finds the secret that a private key shares with a peer."""

    def agreement(self, secret: Any, *, batch: bool = False, cofactor: bool = True) -> Operation:
        """Prepare to take peers' keys, in any form that users give, to shared secrets."""


class EncryptionScheme(Protocol):
    """Encrypts to a public key."""

    def encrypt(
        self, runner: Runner, family: Any, public: Any, file: BinaryIO, format: str | None
    ) -> Iterator[bytes]:
        """Give the ciphertext of the rest of a file, in pieces."""

    def decrypt(self, secret: Any, file: BinaryIO, format: str | None) -> Iterator[bytes]:
        """Check the whole ciphertext, or raise `InvalidCiphertext`, and then give the message."""


class Family(ABC):
    """The keys of one curve: how they are made and checked, and the schemes that they serve.

    A family has those of `signature`, `agreement` and `encryption` that its keys' classes use.
    """

    name: str
    signature: SignatureScheme
    agreement: AgreementScheme
    encryption: EncryptionScheme

    @abstractmethod
    def served_by(self, core: Core) -> bool:
        """Whether a core has the curve's field."""

    @abstractmethod
    def secret(self, runner: Runner, value: Any) -> Secret:
        """Check a private value that a user gave."""

    @abstractmethod
    def random_secret(self, runner: Runner) -> Secret:
        """Draw a fresh private value."""

    @abstractmethod
    def public_value(self, runner: Runner, given: Any) -> Any:
        """Check a public key in any form that users give, and reduce it to the family's own."""

    @abstractmethod
    def encode(self, public: Any) -> bytes:
        """Write a public value as it is sent."""

    @abstractmethod
    def encoded_length(self, data: BytesLike) -> int:
        """Say how long the public value at the start of some bytes is."""


class Secret(ABC):
    """A private value, long-lived or ephemeral, bound to the device that uses it."""

    def __init__(self, runner: Runner, family: Family) -> None:
        self.runner, self.family = runner, family
        self._public: Any = None
        self._confirmed: Any = None

    @abstractmethod
    def derive_public(self, twice: bool) -> Any:
        """Compute the public value on the device."""

    def public(self) -> Any:
        """Give the public value, which is computed on first use."""
        # Another thread may doubt it at any moment.
        if (public := self._public) is None:
            public = self._public = self.derive_public(self.runner.verify_results)
        return public

    def confirmed_public(self) -> Any:
        """`public`, computed twice."""
        if self._confirmed is None:
            self._confirmed = self._public = self.derive_public(True)
        return self._confirmed

    def doubt_public(self) -> None:
        """Have it computed anew: a fault in the scalar gives a wrong point that is on the curve."""
        self._public = None


class PublicHalf:
    """What a public key holds, so that schemes can take one wherever they take a bare value."""

    __slots__ = ("_family", "_runner", "_value")

    def __init__(self, runner: Runner, family: Any, value: Any) -> None:
        self._runner, self._family, self._value = runner, family, value


PublicLike: TypeAlias = PublicHalf | tuple[int, int] | BytesLike
"""A public key as users give it: a key, coordinates, or its encoding."""


class PrivateHalf:
    """What a private key holds."""

    __slots__ = ("_secret",)

    def __init__(self, secret: Any) -> None:
        self._secret = secret

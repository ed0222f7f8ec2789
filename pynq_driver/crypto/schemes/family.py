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
from pynq_driver.crypto.schemes.secret import LocalSecret, Secret


class SignatureOptions(NamedTuple):
    """The keywords of `sign` and `verify`, as the caller gave them."""

    hash: str | None = None
    format: str = "der"
    id: Identity = None
    deterministic: bool = False
    low_s: bool = False


class SignatureScheme(Protocol):
    """Makes and checks signatures. Preparing an operation checks its options."""

    def signer(
        self, runner: Runner, secret: LocalSecret, options: SignatureOptions, batch: bool
    ) -> Operation:
        """Prepare to take messages to signatures."""

    def verifier(
        self, runner: Runner, family: Any, public: Any, options: SignatureOptions, batch: bool
    ) -> Operation:
        """Prepare to take (signature, message) to True, or to an `InvalidSignature`.

        Without a `public` value, each item has a key of its own before those two.
        """


class AgreementScheme(Protocol):
    """Finds the secret that a private key shares with a peer."""

    def agreement(
        self, runner: Runner, secret: LocalSecret, batch: bool, cofactor: bool
    ) -> Operation:
        """Prepare to take peers' keys, in any form that users give, to shared secrets."""


class EncryptionScheme(Protocol):
    """Encrypts to a public key."""

    def encrypt(
        self, runner: Runner, family: Any, public: Any, file: BinaryIO, format: str | None
    ) -> Iterator[bytes]:
        """Give the ciphertext of the rest of a file, in pieces."""

    def decrypt(
        self, runner: Runner, secret: Secret, file: BinaryIO, format: str | None
    ) -> Iterator[bytes]:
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

    def split_private(self, value: Any) -> tuple[Any, Any]:
        """Split a user's private value from the public value that may come with it."""
        return value, None

    @abstractmethod
    def secret(self, value: Any) -> LocalSecret:
        """Check a private value that a user gave."""

    @abstractmethod
    def random_secret(self) -> LocalSecret:
        """Draw a fresh private value."""

    @abstractmethod
    def derive_public(self, runner: Runner, secret: LocalSecret, twice: bool) -> Any:
        """Compute a secret's public value on the device, and if asked compare it with a second."""

    @abstractmethod
    def public_value(self, runner: Runner, given: Any) -> Any:
        """Check a public key in any form that users give, and reduce it to the family's own."""

    @abstractmethod
    def encode(self, public: Any) -> bytes:
        """Write a public value as it is sent."""

    @abstractmethod
    def encoded_length(self, data: BytesLike) -> int:
        """Say how long the public value at the start of some bytes is."""


class PublicHalf:
    """The base of public keys, by which schemes accept one wherever they take a bare value."""

    __slots__ = ("_family", "_runner", "_value")

    def __init__(self, runner: Runner, family: Any, value: Any) -> None:
        self._runner, self._family, self._value = runner, family, value


PublicLike: TypeAlias = PublicHalf | tuple[int, int] | BytesLike
"""A public key as users give it: a key, coordinates, or its encoding."""


class PrivateHalf:
    """The base of private keys: a secret, and the runner of the device that it is bound to."""

    __slots__ = ("_runner", "_secret")

    def __init__(self, runner: Runner, secret: Secret) -> None:
        self._runner, self._secret = runner, secret

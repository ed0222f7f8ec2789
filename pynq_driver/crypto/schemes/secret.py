"""Secrets: handles to private keys, through which all work on them is prepared."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pynq_driver.crypto.schemes.operation import Operation
from pynq_driver.crypto.schemes.runner import Runner

if TYPE_CHECKING:
    from pynq_driver.crypto.schemes.family import SignatureOptions

_SHA256_BYTES = 32


class Secret(ABC):
    """A private key of some `Family`, wherever its value is kept.

    It has no device and no protections of its own. Each operation gets those from its `runner`.
    """

    family: Any
    name: str | None = None
    """The name under which the service holds it, if it does."""

    @abstractmethod
    def public(self, runner: Runner) -> Any:
        """Give the public value."""

    @abstractmethod
    def signer(self, runner: Runner, options: SignatureOptions, batch: bool = False) -> Operation:
        """Prepare to take messages to signatures. In a `batch`, the core may hash them."""

    @abstractmethod
    def digest_signer(self, runner: Runner, options: SignatureOptions, size: int) -> Operation:
        """Prepare to take digests of one size to signatures. Only for Weierstrass curves."""

    def array_signer(self, runner: Runner, options: SignatureOptions, size: int) -> Operation:
        """`digest_signer`, for a batch."""
        return self.digest_signer(runner, options, size)

    @abstractmethod
    def agreement(self, runner: Runner, batch: bool = False, cofactor: bool = True) -> Operation:
        """Prepare to take peers' keys, in any form that users give, to shared secrets."""

    @abstractmethod
    def multiplier(self, runner: Runner) -> Operation:
        """Prepare to take points to their multiples, as x and y. Only for Weierstrass curves."""

    @abstractmethod
    def export(self) -> Any:
        """Give the private value, or raise `InvalidKey` if it may not leave its place."""


class LocalSecret(Secret):
    """A private key whose `value`, a scalar or 32 bytes, is in this process."""

    def __init__(self, family: Any, value: Any) -> None:
        self.family, self.value = family, value
        self._public: Any = None
        self._confirmed: Any = None

    def public(self, runner: Runner) -> Any:
        """Give the public value, which the device computes on first use."""
        # Another thread may clear the cached public key.
        if (public := self._public) is None:
            public = self._public = self._derive_public(runner, runner.verify_results)
        return public

    def confirmed_public(self, runner: Runner) -> Any:
        """Give the public value, once the device has computed it twice with the same result."""
        if self._confirmed is None:
            self._confirmed = self._public = self._derive_public(runner, twice=True)
        return self._confirmed

    def forget_public(self) -> None:
        """Clear the cached public value. A fault can make it a wrong point that is on the curve."""
        self._public = None

    def _derive_public(self, runner: Runner, twice: bool) -> Any:
        runner.check_private_use()
        return self.family.derive_public(runner, self, twice)

    def signer(self, runner: Runner, options: SignatureOptions, batch: bool = False) -> Operation:
        runner.check_private_use()
        return self.family.signature.signer(runner, self, options, batch)

    def digest_signer(self, runner: Runner, options: SignatureOptions, size: int) -> Operation:
        runner.check_private_use()
        return self.family.signature.digest_signer(runner, self, options, size)

    def block_signer(
        self, runner: Runner, options: SignatureOptions, blocks: int
    ) -> Operation | None:
        """Prepare to sign messages that are padded to SHA-256's `blocks`, if the core can."""
        return None

    def agreement(self, runner: Runner, batch: bool = False, cofactor: bool = True) -> Operation:
        runner.check_private_use()
        return self.family.agreement.agreement(runner, self, batch, cofactor)

    def multiplier(self, runner: Runner) -> Operation:
        runner.check_private_use()
        return self.family.multiplier(runner, self)

    def export(self) -> Any:
        return self.value


class SlotSecret(LocalSecret):
    """A scalar that signs from a key slot of the core, with nonces that the core makes.

    The process keeps the value, to load the slot again after a reset, and for all other work. That
    includes deterministic signatures, and any on a device without slots.
    """

    def digest_signer(self, runner: Runner, options: SignatureOptions, size: int) -> Operation:
        in_slot = self.family.signature.slot_signer(runner, self, options, size)
        return in_slot or super().digest_signer(runner, options, size)

    def block_signer(
        self, runner: Runner, options: SignatureOptions, blocks: int
    ) -> Operation | None:
        return self.family.signature.slot_signer(runner, self, options, _SHA256_BYTES, blocks)

    @cached_property
    def slot_key(self) -> Any:
        """The `SlotKey` that jobs name. Its slot is erased once this secret has been dropped."""
        return self.family.signature.slot_key(self.family.curve, self.value)

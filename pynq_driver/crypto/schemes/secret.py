"""Secrets: handles to private keys, through which all work on them is prepared."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from pynq_driver.crypto.schemes.operation import Operation
from pynq_driver.crypto.schemes.runner import Runner

if TYPE_CHECKING:
    from pynq_driver.crypto.schemes.family import SignatureOptions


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
    def signer(self, runner: Runner, options: SignatureOptions) -> Operation:
        """Prepare to take messages to signatures."""

    @abstractmethod
    def digest_signer(self, runner: Runner, options: SignatureOptions, size: int) -> Operation:
        """Prepare to take digests of one size to signatures. Only for Weierstrass curves."""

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

    def signer(self, runner: Runner, options: SignatureOptions) -> Operation:
        runner.check_private_use()
        return self.family.signature.signer(runner, self, options)

    def digest_signer(self, runner: Runner, options: SignatureOptions, size: int) -> Operation:
        runner.check_private_use()
        return self.family.signature.digest_signer(runner, self, options, size)

    def agreement(self, runner: Runner, batch: bool = False, cofactor: bool = True) -> Operation:
        runner.check_private_use()
        return self.family.agreement.agreement(runner, self, batch, cofactor)

    def multiplier(self, runner: Runner) -> Operation:
        runner.check_private_use()
        return self.family.multiplier(runner, self)

    def export(self) -> Any:
        return self.value

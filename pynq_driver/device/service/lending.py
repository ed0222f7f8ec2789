"""A client's own key, lent to the service for its batches, so that they work from a key slot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from pynq_driver.crypto.schemes.families import family_of
from pynq_driver.crypto.schemes.family import SignatureOptions
from pynq_driver.crypto.schemes.operation import Operation, Steps
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import LocalSecret, SlotSecret
from pynq_driver.device.service import wire
from pynq_driver.device.service.remote import RemoteSecret, Use
from pynq_driver.device.service.work import LONGEST_DIGEST_BYTES, operation_for
from pynq_driver.engine.supervisor import Tally
from pynq_driver.errors import Error


def lent_if_possible(runner: Runner, secret: LocalSecret) -> LocalSecret:
    """Give the secret as a `LentSecret`, if the service can find its curve and give it a slot."""
    core, family = runner.supervisor.core, secret.family
    has_slots = core and core.hashes and runner.allows_slots
    # Ed25519, the one family with no agreement, signs from no slot.
    if has_slots and hasattr(family, "agreement") and family.served_by(core):
        with suppress(Error):
            if family_of(family.name) is family:
                return LentSecret(secret)
    return secret


class LentSecret(SlotSecret):
    """A local key whose batches the service runs from a slot.

    Single calls stay jobs of the client's own, since those can share other clients' blocks.
    """

    def __init__(self, secret: LocalSecret) -> None:
        super().__init__(secret.family, secret.value)
        self._loan = _Loan(secret)

    def signer(self, runner: Runner, options: SignatureOptions, batch: bool = False) -> Operation:
        if batch and not options.deterministic:
            return self._loan.signer(runner, _plain(options), batch)
        return super().signer(runner, options, batch)

    def array_signer(self, runner: Runner, options: SignatureOptions, size: int) -> Operation:
        if options.deterministic or size > LONGEST_DIGEST_BYTES:
            return super().array_signer(runner, options, size)
        return self._loan.array_signer(runner, _plain(options), size)

    def agreement(self, runner: Runner, batch: bool = False, cofactor: bool = True) -> Operation:
        if batch:
            return self._loan.agreement(runner, batch, cofactor)
        return super().agreement(runner, batch, cofactor)


def _plain(options: SignatureOptions) -> SignatureOptions:
    return options._replace(deterministic=False, low_s=bool(options.low_s))


class _Loan(RemoteSecret):
    def __init__(self, secret: LocalSecret) -> None:
        self.family, self._secret = secret.family, secret

    def public(self, runner: Runner) -> Any:
        return self._secret.public(runner)

    def export(self) -> Any:
        return self._secret.export()

    def _use(self, runner: Runner, row: Callable[[Any], bytes], *work: Any) -> Operation:
        own, value = operation_for(runner, self._secret, work), self.export()
        digits = value.hex() if isinstance(value, bytes) else f"{value:x}"
        return _LentUse(own, (self.family.name, digits), row, *work)


class _LentUse(Use):
    """`own` is the same work in this process, which redoes it after a fault."""

    kind = wire.LEND

    def __init__(self, own: Operation, *use: Any) -> None:
        super().__init__(own.runner, *use)
        self._own = own

    def steps(self, rows: Sequence[bytes], tally: Tally) -> Steps:
        if tally.redoing:
            return self._own.checked_steps([self._own.row(row) for row in rows], tally)
        return super().steps(rows, tally)

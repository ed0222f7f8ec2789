"""Keys that the service holds. They are the usual key objects, around a secret that is not here."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from pynq_driver.crypto.keys import private_key_of
from pynq_driver.crypto.schemes.family import PublicHalf
from pynq_driver.crypto.schemes.operation import Operation
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.device.service import wire
from pynq_driver.device.service.client import ClientSupervisor
from pynq_driver.device.service.programs import digest_of
from pynq_driver.device.service.remote import RemoteSecret, Use
from pynq_driver.engine.supervisor import Tally
from pynq_driver.errors import HardwareError, InvalidArgument, InvalidKey


def named_key(runner: Runner, name: str, load_key: Callable[[bytes], Any]) -> Any:
    """Give the service's key of this name. `load_key` opens its public key's file."""
    assert isinstance(runner.supervisor, ClientSupervisor)
    if not isinstance(name, str) or len(name) > 255:
        raise InvalidArgument("a key's name is a string of at most 255 characters")
    file = runner.supervisor.ask(wire.frame(wire.KEY, wire.pack_json([name])))
    public = load_key(file)
    return private_key_of(runner, ServiceSecret(public, name, digest_of(file).hex()))


class ServiceSecret(RemoteSecret):
    """A private key that the service holds by name.

    The fingerprint keeps the name from meaning another key once the service has restarted.
    """

    name: str

    def __init__(self, public: PublicHalf, name: str, fingerprint: str) -> None:
        self.family, self._public = public._family, public._value
        self.name, self.fingerprint = name, fingerprint

    def public(self, runner: Runner) -> Any:
        return self._public

    def _use(self, runner: Runner, row: Callable[[Any], bytes], *work: Any) -> Operation:
        return _NamedUse(runner, (self.name, self.fingerprint), row, *work)

    def export(self) -> NoReturn:
        raise InvalidKey(f"the service holds the key {self.name!r}, and it cannot be exported")


class _NamedUse(Use):
    kind = wire.USE_IN_BATCH

    def after_fault(self, fault: HardwareError, redo: Callable[[], Any], tally: Tally) -> NoReturn:
        """Raise the fault: the service has dealt with it, and this process has no key to redo."""
        raise fault

    def run_row(self, row: bytes, tally: Tally) -> bytes:
        values, errors = self._ask(wire.USE, (row,), tally)
        if errors:
            raise errors[0]
        return values[0]

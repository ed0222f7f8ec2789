"""A client's supervisor, whose core and named keys are the service's."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from hw.spec.core import Core
from hw.spec.cores import CORES, FAST
from pynq_driver.device.service import wire
from pynq_driver.device.service.connection import Connection, Service
from pynq_driver.device.service.driver import RemoteDriver
from pynq_driver.engine.supervisor import Supervisor
from pynq_driver.errors import BackendUnavailable, HardwareError, InvalidArgument


class ClientSupervisor(Supervisor):
    """Sends its jobs to the service or, if that has no core, computes them in this process.

    `wanted` is the core that the caller named. The default, `fast`, accepts any of the package's.
    """

    def __init__(self, address: str, wanted: Core, *, falls_back: bool = False) -> None:
        self.connection = connection = Connection(address)
        core = _core_of(connection.service, wanted)
        driver: Any = core and RemoteDriver(connection, core)
        super().__init__(driver, falls_back=falls_back)
        if falls_back and core is None:
            self.routes.warn_once("pynq-ecc is computing in software: the service has no core")
        self.backend = RemoteDriver.name
        self.in_batch = False
        """Whether the service waits for more of a batch on a named key, before it logs that."""
        self._clock_is_cheap = connection.service.backend != "board"
        self.rates = self.rates._replace(
            backend=self.backend, served_from=connection.service.backend
        )

    def ask(self, request: bytes) -> bytes:
        """Send a request that is not a job's, once the socket is free, and give its reply."""
        if self._closed:
            raise HardwareError("the device is closed")
        return self._with_core(self._ask_now, request)

    def _ask_now(self, request: bytes) -> bytes:
        if self.coprocessor and self.coprocessor.in_flight:
            self.coprocessor.collect()
        return self.connection.ask(request)

    def end_batch(self) -> None:
        """Have the service log a batch on a named key. It also does so if the link breaks."""
        if self.in_batch:
            self.in_batch = False
            with suppress(HardwareError):
                self.ask(wire.frame(wire.END_BATCH))

    def swap(self, *openers: Any) -> None:
        """Refuse, as the core is everyone's."""
        raise InvalidArgument(
            "the service's core is shared, and so cannot be swapped: restart the service with "
            "--core, or connect to rtl or model"
        )

    def close(self) -> None:
        """Leave the service, which goes on for the others."""
        super().close()
        self.connection.drop()

    def after_fork(self) -> None:
        """Have the child open a socket of its own."""
        super().after_fork()
        self.connection.drop()


def _core_of(service: Service, wanted: Core) -> Core | None:
    name, build = service.core_name, service.build_hash
    if name is None or build is None:
        return None
    if (name, build) == (wanted.name, wanted.build_hash):
        return wanted
    found = CORES[name] if name in CORES and CORES[name].build_hash == build else None
    if found and wanted == FAST:
        return found
    advice = "" if found else ": name its core file, or install the service's release of pynq-ecc"
    raise BackendUnavailable(
        f"the service at {service.address} has build {build:08x} of the {name} core, "
        f"and not {wanted.build_hash:08x} of {wanted.name}{advice}"
    )

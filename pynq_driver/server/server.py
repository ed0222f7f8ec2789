"""The service, put together around a device, a key store and the sockets that it listens on."""

from __future__ import annotations

import os
import socket
import time
from contextlib import suppress
from functools import partial
from typing import Any

from pynq_driver.device import Device
from pynq_driver.device.service import wire
from pynq_driver.device.service.peers import name_of
from pynq_driver.errors import Error
from pynq_driver.server.access import Access
from pynq_driver.server.agent import Agent
from pynq_driver.server.audit import Audit, fields
from pynq_driver.server.health import RECENT_SECONDS, Health
from pynq_driver.server.jobs import Jobs
from pynq_driver.server.key_work import KeyWork
from pynq_driver.server.keyring import Keyring
from pynq_driver.server.loans import Loans
from pynq_driver.server.log import log
from pynq_driver.server.loop import Loop
from pynq_driver.server.requests import Requests, Shared
from pynq_driver.server.store import KeyStore
from pynq_driver.server.tenancy import Tenancy

_HOST_SECONDS = 120
"""More than the host needs in any step, even to compile a program on a board."""
_SLOWEST_SIMULATOR_HZ = 1000
_OVERRUN = 5
"""A request in pieces can take this many times the cycle limit."""


class Server(Loop):
    """Serves a device and its named keys. Nothing else may use the device meanwhile."""

    def __init__(
        self,
        device: Device,
        store: KeyStore | None,
        audit: Audit,
        cycle_limit: int,
        key_limit: int,
        listener: socket.socket,
        agent_listener: socket.socket | None = None,
    ) -> None:
        super().__init__()
        self._device, self._audit, self._cycle_limit = device, audit, cycle_limit
        supervisor, runner, core = device._supervisor, device._runner, device.core
        self._health = health = Health()
        self._tenancy = tenancy = Tenancy(supervisor)
        self.keyring = keyring = Keyring(device, tenancy, store, key_limit)
        work = KeyWork(runner, tenancy, health, cycle_limit)
        keyring.watchers.add(work.prepare_named.cache_clear)
        self._load_keys()
        self._reload_failed = False
        self._protections = [p for p in ("verify_results", "blinding") if getattr(runner, p)]
        its_core = (
            [core.name, core.build_hash, float(device.clock_mhz or 0)] if core else [None] * 3
        )
        open_access = partial(Access, keyring, work, audit, health, self)
        shared = Shared(
            wire.pack_json([device.backend, *its_core, cycle_limit, self._protections]),
            frozenset(self._protections),
            Jobs(supervisor, tenancy, health, cycle_limit),
            tenancy,
            open_access,
            partial(Loans, work, tenancy),
            self.status,
        )
        self.listen(listener, partial(Requests, shared))
        if agent_listener:
            self.listen(agent_listener, lambda peer: Agent(open_access(peer, "agent")))

    def reload(self) -> None:
        """Read the folder of keys again, and open the audit log again."""
        self._audit.reopen()
        try:
            self._load_keys()
        except (Error, OSError) as error:
            self._reload_failed = True
            log.error("could not reload, and keeps its keys as they were: %s", error)
        else:
            self._reload_failed = False
            log.info("reloaded the keys: %s", ", ".join(self.keyring.keys) or "none")

    def _load_keys(self) -> None:
        """Log the keys that came and went, as someone has changed the folder by hand."""

        def held() -> set[tuple[str, str, int]]:
            return {
                (k.name, k.fingerprint[:16], k.rights.owner) for k in self.keyring.keys.values()
            }

        before = held()
        self.keyring.reload()
        user = os.geteuid()
        who = {"user": name_of("user", user), "uid": user, "pid": os.getpid(), "way": "folder"}
        for action, keys in (("unload", before - held()), ("load", held() - before)):
            for name, fingerprint, owner in sorted(keys):
                key = {"key": name, "fingerprint": fingerprint, "owner": owner}
                self._audit.write(fields(**who, action=action, **key, result="done"))

    def longest_step(self) -> float:
        """Give the seconds after which one step of the loop cannot be normal work."""
        device = self._device
        if device.core is None:
            return _HOST_SECONDS
        on_board = device.backend == "board" and device.clock_mhz
        rate = 1e6 * on_board if on_board else _SLOWEST_SIMULATOR_HZ
        return _HOST_SECONDS + _OVERRUN * self._cycle_limit / rate

    def status(self) -> dict[str, Any]:
        """Give the service's health and counters."""
        device, health, problems = self._device, self._health, self._problems()
        return {
            "healthy": not problems,
            "problems": problems,
            "backend": device.backend,
            "core": device.core and device.core.name,
            "clock_mhz": device.clock_mhz,
            "protections": self._protections,
            "uptime_seconds": int(time.monotonic() - health.started),
            "keys": len(self.keyring.keys),
            "clients": len(self.clients.open),
            "jobs": health.jobs,
            "faults": health.faults,
            "fallbacks": device.fallbacks,
            "refusals": health.refusals,
            "dropped_clients": self.clients.dropped,
            "audit_log": str(self._audit.path),
        }

    def _problems(self) -> list[str]:
        device, store, problems = self._device, self.keyring.store, []
        if device.core is None and device._supervisor.falls_back:
            problems.append("it could not use a board, and computes in software")
        if self._health.faulted_recently():
            problems.append(f"there was a fault in the last {RECENT_SECONDS // 60} minutes")
        if self._reload_failed:
            problems.append("its last reload failed, so its keys may differ from their folder")
        if store and store.left_out:
            problems.append(f"it has left out {len(store.left_out)} of the key folder's files")
        if self._audit.failure:
            problems.append(f"its audit log cannot be written: {self._audit.failure}")
        return problems

    def close(self) -> None:
        """Drop every client, and wipe what the last one left."""
        super().close()
        with suppress(Error):
            self._tenancy.hand_to(None)

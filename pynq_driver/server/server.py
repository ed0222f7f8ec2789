"""Puts the service together, around a device and the sockets that it listens on."""

from __future__ import annotations

import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pynq_driver.device import Device
from pynq_driver.device.service import wire
from pynq_driver.errors import Error
from pynq_driver.server.agent import Agent
from pynq_driver.server.jobs import Jobs
from pynq_driver.server.keyring import Keyring
from pynq_driver.server.loop import Loop, Session
from pynq_driver.server.requests import Requests
from pynq_driver.server.tenancy import Tenancy


class Server(Loop):
    """Serves a device and its named keys. Nothing else may use the device meanwhile."""

    def __init__(
        self,
        device: Device,
        keys: dict[str, Any],
        cycle_limit: int,
        listener: socket.socket,
        agent_listener: socket.socket | None = None,
    ) -> None:
        supervisor, core = device._supervisor, device.core
        self._tenancy = tenancy = Tenancy(supervisor)
        jobs = Jobs(supervisor, tenancy, cycle_limit)
        keyring = Keyring(device, keys, tenancy, cycle_limit)
        # Loading the keys has used the core.
        tenancy.hand_to(keyring)
        its_core = (
            [core.name, core.build_hash, float(device.clock_mhz or 0)] if core else [None] * 3
        )
        description = wire.pack_json([device.backend, *its_core, cycle_limit, list(keys)])
        sessions: dict[socket.socket, Callable[[], Session]] = {
            listener: lambda: Requests(description, jobs, keyring, tenancy)
        }
        if agent_listener:
            agent = Agent(keyring)
            sessions[agent_listener] = lambda: agent
        super().__init__(sessions)

    def close(self) -> None:
        """Drop every client, and wipe what the last one left."""
        super().close()
        with suppress(Error):
            self._tenancy.hand_to(None)

"""The service's process: its signals and its resource limits."""

from __future__ import annotations

import ctypes
import resource
import signal
import sys

from pynq_driver.server.clients import MOST_CONNECTIONS, SPARE_DESCRIPTORS
from pynq_driver.server.server import Server

_PR_SET_DUMPABLE = 4


def set_limits() -> None:
    """Forbid core dumps, which would hold every key, and allow a descriptor for each connection."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":  # It ignores that limit when it pipes a dump to a crash handler.
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(0))
    files, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= files < (wanted := MOST_CONNECTIONS + 2 * SPARE_DESCRIPTORS):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (wanted if most < 0 else min(wanted, most), most)
        )


class Signals:
    """Handles the signals that an operator sends, so that none ends the process without a wipe."""

    def __init__(self) -> None:
        self._server: Server | None = None
        self._reload_wanted = False
        stopping = signal.SIGTERM, signal.SIGINT, signal.SIGQUIT
        # Many daemons take SIGUSR1 or SIGUSR2 to mean that their log was rotated.
        reloading = signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2
        handlers = dict.fromkeys(stopping, self._stop) | dict.fromkeys(reloading, self._reload)
        self._before = {each: signal.signal(each, handler) for each, handler in handlers.items()}

    def direct_to(self, server: Server) -> None:
        """Say that the service has started."""
        self._server = server
        if self._reload_wanted:
            self._reload()

    def _stop(self, *_: object) -> None:
        """Let the work on the core finish. While starting, or at a second signal, abandon it."""
        if self._server is None or self._server.stopping:
            raise KeyboardInterrupt
        self._server.stop()

    def _reload(self, *_: object) -> None:
        self._reload_wanted = True
        if self._server:
            self._server.call_soon(self._server.reload)

    def close(self) -> None:
        """Restore the handlers that were there before."""
        for number, handler in self._before.items():
            signal.signal(number, handler)

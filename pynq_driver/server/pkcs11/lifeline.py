"""The connection that the service holds to its token, from both ends.

The service starts a token unless one listens already. It sends its settings and its standard
error. The token checks the former, and logs to the latter until the lifeline closes. A token that
the service started ends with its last connection, so with no client it ends with the service.
"""

from __future__ import annotations

import json
import logging
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pynq_driver.device.service import wire
from pynq_driver.device.service.peers import ROOT, peer_of
from pynq_driver.errors import BackendUnavailable
from pynq_driver.server.log import log

LIFELINE = b"\xff"
"""The service's first byte, where a client sends its version of the protocol."""
_ACCEPTED = b"\xfe"
_PATIENCE_SECONDS = 120
_MOST_BYTES = 4096


class Settings(NamedTuple):
    """The token's socket, the service's socket, and the group that may connect to both."""

    path: str
    service: str
    group: str | None

    def arguments(self) -> list[str]:
        """Give Python's arguments that start the token."""
        group = [] if self.group is None else ["--group", self.group]
        return ["-m", "pynq_driver.server.pkcs11", self.path, self.service, *group]

    def packed(self) -> bytes:
        """Give what the service and its token must agree on."""
        return json.dumps([wire.VERSION, self.service, self.group]).encode()


@contextmanager
def token_beside(settings: Settings) -> Iterator[None]:
    """In the service: have a token at `settings.path` for as long as the block runs."""
    with _join(settings) or _start(settings):
        yield


def _join(settings: Settings) -> socket.socket | None:
    lifeline = socket.socket(socket.AF_UNIX)
    lifeline.settimeout(_PATIENCE_SECONDS)
    try:
        lifeline.connect(settings.path)
    except OSError:  # If something is wrong with the path, a new token will name it.
        lifeline.close()
        return None
    if (peer := peer_of(lifeline)).user not in (ROOT, os.geteuid()):
        lifeline.close()
        raise BackendUnavailable(f"user {peer.user} listens at {settings.path}: use another path")
    return _greet(lifeline, settings)


def _start(settings: Settings) -> socket.socket:
    lifeline, theirs = socket.socketpair()
    lifeline.settimeout(_PATIENCE_SECONDS)
    with theirs:
        # With our output, it would keep whoever reads that waiting after we have stopped.
        command, nowhere = [sys.executable, *settings.arguments(), "--lifeline"], subprocess.DEVNULL
        subprocess.Popen(
            command, stdin=theirs.fileno(), stdout=nowhere, stderr=nowhere, start_new_session=True
        )
    if not _greet(lifeline, settings):
        raise BackendUnavailable(f"the token did not start: try {' '.join(command[:-1])}")
    return lifeline


def _greet(lifeline: socket.socket, settings: Settings) -> socket.socket | None:
    """Give None if the token has just ended."""
    try:
        lifeline.sendall(LIFELINE)
        socket.send_fds(lifeline, [settings.packed()], [2])
        answer = lifeline.recv(_MOST_BYTES)
    except ConnectionError:
        answer = b""
    except TimeoutError:
        answer = b"what listens there does not answer"
    if answer == _ACCEPTED:
        return lifeline
    lifeline.close()
    if not answer:
        return None
    text = answer.decode(errors="replace")
    cause = text if text.isprintable() else "something else listens there"
    raise BackendUnavailable(f"no token at {settings.path}: {cause}")


def hold(settings: Settings, lifeline: socket.socket, *, logs_there: bool) -> None:
    """In the token: accept a service that has sent its first byte, and wait until it stops."""
    if peer_of(lifeline).user not in (ROOT, os.geteuid()):
        return
    packed, descriptors, _, _ = socket.recv_fds(lifeline, _MOST_BYTES, 1)
    for descriptor in descriptors:
        with open(descriptor, "w") as errors:
            if packed != settings.packed():
                refusal = (
                    f"process {os.getpid()} is one, but of another --socket, --group or release: "
                    "stop it, and restart its clients afterwards"
                )
                return lifeline.sendall(refusal.encode())
            handler = logging.StreamHandler(errors)
            handler.setFormatter(logging.Formatter("pynq-ecc: %(message)s"))
            if logs_there:
                log.addHandler(handler)
            try:
                lifeline.sendall(_ACCEPTED)
                lifeline.recv(1)
            finally:
                log.removeHandler(handler)


def refuse(lifeline: socket.socket, cause: str) -> None:
    """In a token that cannot start: tell the service why."""
    lifeline.recv(len(LIFELINE))
    lifeline.recv(_MOST_BYTES)
    lifeline.sendall(cause.encode(errors="replace"))

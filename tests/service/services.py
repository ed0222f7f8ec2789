"""Services of a test's own, each with its sockets in a temporary folder, and clients for them."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from unittest import mock

import pynq_driver as ecc
from pynq_driver.device.service import link, wire
from pynq_driver.server.audit import Audit
from pynq_driver.server.server import Server
from pynq_driver.server.sockets import listening
from pynq_driver.server.store import KeyStore

ROOT = Path(__file__).parents[2]
TOY = ecc.Curve(p=23, a=1, b=4, generator=(4, 7), order=29)
CYCLE_LIMIT = 2_000_000
PATIENCE = 600
"""Seconds. It only keeps a broken test from hanging."""
HELLO = wire.greeting({})


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Place:
    """A folder whose path is short enough for a socket, as pytest's may not be."""

    def __init__(self, stack):
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ecc")))
        self.path, self.agent = str(self.folder / "socket"), str(self.folder / "agent")
        self.audit, self.stack = self.folder / "audit", stack

    def audit_lines(self):
        return [json.loads(line) for line in self.audit.read_text().splitlines()]

    def connect(self, backend="service", **options):
        return self.stack.enter_context(ecc.connect(backend, address=self.path, **options))

    def raw(self, path=None, greet=True):
        """A bare socket. On the service's own path, it has been greeted."""
        opened = self.stack.enter_context(socket.socket(socket.AF_UNIX))
        opened.settimeout(PATIENCE)
        opened.connect(path or self.path)
        if greet and not path:
            assert exchange(opened, HELLO)[0] == wire.DONE
        return opened


def read_frame(opened):
    """The next frame's kind and body, or None at the end."""
    try:
        head = opened.recv(wire.HEAD.size, socket.MSG_PEEK) and _exactly(opened, wire.HEAD.size)
    except ConnectionResetError:
        return None
    if not head:
        return None
    length, kind = wire.HEAD.unpack(head)
    return kind, _exactly(opened, length - 1)


def _exactly(opened, size):
    data = b""
    while len(data) < size:
        more = opened.recv(size - len(data))
        assert more
        data += more
    return data


def exchange(opened, request):
    opened.sendall(request)
    return read_frame(opened)


def write_keys(folder, files):
    folder.mkdir()
    for name, data in files.items():
        (folder / name).write_bytes(data)
        (folder / name).chmod(0o600)


class InThread(Place):
    """A service in this process. `keys` maps each name to a curve and a private value."""

    def __init__(self, stack, device, keys):
        super().__init__(stack)
        # It has no heartbeat, so that a test can pause it.
        stack.enter_context(mock.patch.object(link, "SILENT_SECONDS", PATIENCE))
        self.device = stack.enter_context(device)
        self.keys = {name: device.private_key(*each) for name, each in keys.items()}
        listeners = [stack.enter_context(listening(path)) for path in (self.path, self.agent)]
        self.store = self.folder / "keys"
        write_keys(self.store, {f"{name}.pem": key.to_pem() for name, key in self.keys.items()})
        audit = stack.enter_context(closing(Audit(self.audit)))
        self.server = Server(device, KeyStore(self.store), audit, CYCLE_LIMIT, 99, *listeners)
        stack.enter_context(closing(self.server))
        self._resume()
        stack.callback(self._pause)

    def _resume(self):
        self.server.stopping = False
        self._thread = threading.Thread(target=self.server.run, daemon=True)
        self._thread.start()

    def _pause(self):
        self.server.stop()
        self._thread.join()
        with suppress(BlockingIOError):
            self.server._woken.recv(4096, socket.MSG_DONTWAIT)
        self.server._soon.clear()

    def reload(self):
        with self.paused():
            self.server.reload()

    @contextmanager
    def paused(self):
        """What clients send meanwhile is served in one round."""
        self._pause()
        self.server.stopping = False  # so that a test can serve a round itself
        try:
            yield
        finally:
            self._resume()

    def in_one_round(self, *calls):
        """Give each call's value or error. Each must make one request, on its own socket."""
        outcomes = [None] * len(calls)

        def make(index):
            try:
                outcomes[index] = calls[index]()
            except ecc.Error as error:
                outcomes[index] = error

        threads = [threading.Thread(target=make, args=[each]) for each in range(len(calls))]
        with self.paused():
            for thread in threads:
                thread.start()
            wait_until(lambda: len(self.server._poll.poll(0)) >= len(calls))
        for thread in threads:
            thread.join()
        return outcomes


@contextmanager
def in_thread(backend="model", core="fast", keys=None, **options):
    with ExitStack() as stack:
        yield InThread(stack, ecc.connect(backend, core, **options), keys or {})


class InProcess(Place):
    """`pynq-ecc serve`, with these files in its folder of keys."""

    def __init__(self, stack, backend, files, *options):
        super().__init__(stack)
        self.keys, self.log = self.folder / "keys", self.folder / "log"
        write_keys(self.keys, files)
        self.command = [sys.executable, "-m", "pynq_driver", "serve", "--backend", backend]
        self.command += ["--socket", self.path, "--ssh-agent", self.agent, "--keys", str(self.keys)]
        self.command += ["--audit", str(self.audit), *options]
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("SSH_")},
            "PYTHONPATH": str(ROOT),
            "PYNQ_ECC_SERVICE": self.path,
        }
        self.start()
        stack.callback(self.kill)

    def start(self):
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                self.command, env=self.environment, cwd=self.folder, stderr=log
            )
        wait_until(lambda: "serving" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def reload(self):
        before = self.log.read_text().count("reloaded")
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.log.read_text().count("reloaded") > before or self.process.poll())

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def in_process(backend, files=None, *options):
    with ExitStack() as stack:
        yield InProcess(stack, backend, files or {}, *options)

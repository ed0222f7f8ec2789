"""A stand-in for systemctl, which runs units in a temporary root and touches nothing outside it."""

import configparser
import os
import re
import select
import shlex
import signal
import socket
import subprocess
from contextlib import suppress

from overlay.errors import ToolError
from tests.service.services import PATIENCE, ROOT, wait_until

_FOLDERS = re.compile(
    r"(?<![\w/.])(?=/etc/(environment|profile.d|pynq-ecc)|/run/pynq-ecc|/var/cache$)", re.M
)


def parsed(text):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    return parser


class Systemd:
    def __init__(self, root):
        self.root, self.units = root, root / "etc/systemd/system"
        self.processes, self.enabled = {}, set()
        for folder in (
            "etc/systemd/system",
            "etc/profile.d",
            "etc/pynq-ecc/keys",
            "run",
            "var/lib",
        ):
            (root / folder).mkdir(parents=True)
        self.journal = root / "journal"
        self.journal.touch()

    def run_tool(self, _, command):
        if command[0] == "journalctl":
            return self.journal.read_text()
        for name in command[2:]:
            getattr(self, command[1])(name)
        return ""

    def enable(self, name):
        self.enabled.add(name)

    def restart(self, name):
        self.stop(name)
        self.start(name)

    def stop(self, name):
        """Like KillMode=control-group, this ends the unit's children, also in other sessions."""
        if process := self.processes.pop(name, None):
            children = f"/proc/{process.pid}/task/{process.pid}/children"
            with suppress(FileNotFoundError), open(children) as listed:
                for child in listed.read().split():
                    os.kill(int(child), signal.SIGTERM)
            process.terminate()
            process.wait()

    def close(self):
        for name in list(self.processes):
            self.stop(name)

    def command_of(self, text):
        """A unit's command and environment, with its paths moved into the root."""
        service = parsed(_FOLDERS.sub(str(self.root), text))["Service"]
        settings = shlex.split(service.get("Environment", ""))
        if file := service.get("EnvironmentFile"):
            with suppress(FileNotFoundError), open(file.removeprefix("-")) as lines:
                settings += shlex.split(lines.read())
        environment = {"PATH": "/usr/bin:/bin"} | dict(each.split("=", 1) for each in settings)
        if logs := service.get("LogsDirectory"):
            (self.root / "var/log" / logs).mkdir(parents=True, exist_ok=True)
            environment["LOGS_DIRECTORY"] = str(self.root / "var/log" / logs)
        if credential := service.get("LoadCredential"):
            name, source = credential.split(":", 1)
            (copy := self.root / "run/credentials" / name).parent.mkdir(exist_ok=True)
            copy.touch(0o600)
            with open(source.replace("%%", "%"), "rb") as original:
                copy.write_bytes(original.read())
            environment["CREDENTIALS_DIRECTORY"] = str(copy.parent)
        words = shlex.split(service["ExecStart"])
        assert not re.search(r"[$%]", re.sub(r"\$\$|%%", "", service["ExecStart"]))
        return [re.sub(r"([$%])\1", r"\1", word) for word in words], environment

    def start(self, name):
        if name in self.processes or not (self.units / name).exists():
            return
        unit = parsed(text := (self.units / name).read_text())
        for wanted in unit["Unit"].get("Wants", "").split():
            self.start(wanted)
        command, environment = self.command_of(text)
        address = self.root / f"run/notify{len(self.processes)}"
        address.unlink(missing_ok=True)
        environment |= {"PYTHONPATH": str(ROOT), "NOTIFY_SOCKET": str(address)}
        with (
            socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as told,
            self.journal.open("a") as log,
        ):
            told.bind(str(address))
            process = subprocess.Popen(command, env=environment, cwd=self.root, stderr=log)
            self.processes[name] = process
            if unit["Service"].get("Type") != "notify":
                return
            wait_until(lambda: select.select([told], [], [], 0)[0] or process.poll() is not None)
            if process.poll() is not None:
                raise ToolError(f"systemctl failed with status 1:\nJob for {name} failed")
            told.settimeout(PATIENCE)
            assert told.recv(100) == b"READY=1"

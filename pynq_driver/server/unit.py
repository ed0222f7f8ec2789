"""The systemd unit, which starts the service at boot."""

import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from overlay.errors import ToolError
from overlay.files import write_whole
from overlay.tools import run_tool
from pynq_driver.device import connect
from pynq_driver.errors import HardwareError, InvalidArgument

NAME = "pynq-ecc.service"
DIRECTORY = Path("/etc/systemd/system")
KEYS = "/etc/pynq-ecc/keys"
AGENT_SOCKET = "/run/pynq-ecc-service/agent"
_PATIENCE_SECONDS = 20


def unit_text(arguments: Sequence[str]) -> str:
    """Give the unit that ships, with this Python and these arguments of `serve` as its command."""
    command = " ".join(map(_quoted, [sys.executable, "-m", "pynq_driver", "serve", *arguments]))
    shipped = Path(__file__).with_name(NAME).read_text("utf-8")
    return re.sub(r"(?m)/\S+ -m pynq_driver.*$", lambda _: command, shipped)


def install(text: str, address: str, *, replace: bool) -> Path:
    """Write the unit, and start it. Once it answers at `address`, have it start at every boot."""
    path = DIRECTORY / NAME
    if path.exists() and not replace and path.read_bytes() != text.encode():
        raise InvalidArgument(f"{path} exists, and differs: --force replaces it")
    try:
        write_whole(path, text.encode(), mode=0o644)
    except PermissionError:
        raise InvalidArgument(f"only root can write {path}: use sudo -i") from None
    _systemctl("daemon-reload")
    began = int(time.time())
    try:
        _systemctl("restart", NAME)
        _wait_for_answer(address)
    except (ToolError, HardwareError) as error:
        _systemctl("stop", NAME)  # It would load the overlay again every few seconds.
        raise HardwareError(
            f"wrote {path}, but the service did not start: {error}\n{_messages_since(began)}"
        ) from None
    _systemctl("enable", NAME)
    return path


def _systemctl(*arguments: str) -> None:
    run_tool("systemctl", ["systemctl", *arguments])


def _wait_for_answer(address: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return connect("service", address=address).close()
        except HardwareError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.2)


def _messages_since(seconds: int) -> str:
    options = [f"--unit={NAME}", f"--since=@{seconds}", "--lines=15", "--output=cat"]
    try:
        return run_tool("journalctl", ["journalctl", *options]).rstrip()
    except ToolError as error:
        return str(error)


def _quoted(word: str) -> str:
    """Keep a word whole and literal, by the rules of systemd.service(5) for command lines."""
    if not word.isprintable():
        raise InvalidArgument(f"{word!r} cannot stand in a unit, as it has a control character")
    word = word.replace("%", "%%").replace("$", "$$")
    if re.fullmatch(r"[\w%$/.:@+=-]+", word, re.ASCII):
        return word
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'

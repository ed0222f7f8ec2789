"""The systemd units, which start the service and its PKCS#11 token at boot."""

import re
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from overlay.errors import ToolError
from overlay.files import holds_data, write_whole
from overlay.tools import run_tool
from pynq_driver.device.service.connection import Connection
from pynq_driver.errors import HardwareError, InvalidArgument

NAME = "pynq-ecc.service"
TOKEN = "pynq-ecc-pkcs11.service"
DIRECTORY = Path("/etc/systemd/system")
KEYS = "/etc/pynq-ecc/keys"
AGENT_SOCKET = "/run/pynq-ecc-service/agent"
TOKEN_SOCKET = "/run/pynq-ecc-service/pkcs11"
_PATIENCE_SECONDS = 20


def unit_text(name: str, arguments: Sequence[str], password_file: str | None = None) -> str:
    """Give a unit that ships, with this Python and these arguments of it as its command."""
    lines = [" ".join(map(_quoted, [sys.executable, *arguments]))]
    if password_file is not None:
        # This setting knows no quotes.
        if not password_file.isprintable() or password_file.endswith((" ", "\\")):
            raise InvalidArgument(f"a unit cannot name the file {password_file!r}: rename it")
        lines.append(f"LoadCredential=password:{password_file.replace('%', '%%')}")
    shipped = Path(__file__).with_name(name).read_text("utf-8")
    return re.sub(r"(?m)/\S+ -m pynq_driver.*$", lambda _: "\n".join(lines), shipped)


def install(texts: Mapping[str, str], address: str, *, replace: bool) -> None:
    """Write both units and start them. Once `address` answers, have them start at every boot."""
    changed = [name for name, text in texts.items() if _differs(DIRECTORY / name, text, replace)]
    for name in changed:
        try:
            write_whole(DIRECTORY / name, texts[name].encode(), mode=0o644)
        except PermissionError:
            raise InvalidArgument(f"only root can write {DIRECTORY / name}: use sudo -i") from None
    _systemctl("daemon-reload")
    began = int(time.time())
    try:
        # A restart of the token would cut off its clients for good.
        _systemctl("restart" if TOKEN in changed else "start", TOKEN)
        _systemctl("restart", NAME)
        _wait_for_answer(address)
    except (ToolError, HardwareError) as error:
        _systemctl("stop", NAME)  # It would load the overlay again every few seconds.
        raise HardwareError(
            f"wrote {DIRECTORY / NAME}, but the service did not start: {error}\n"
            + _messages_since(began)
        ) from None
    _systemctl("enable", NAME)


def _differs(path: Path, text: str, replace: bool) -> bool:
    if not holds_data(path):
        return True
    if (differs := path.read_bytes() != text.encode()) and not replace:
        raise InvalidArgument(f"{path} exists, and differs: --force replaces it")
    return differs


def _systemctl(*arguments: str) -> None:
    run_tool("systemctl", ["systemctl", *arguments])


def _wait_for_answer(address: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return Connection(address).drop()
        except HardwareError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.2)


def _messages_since(seconds: int) -> str:
    options = [f"--unit={NAME}", f"--unit={TOKEN}", f"--since=@{seconds}"]
    try:
        return run_tool("journalctl", ["journalctl", *options, "--lines=15", "-ocat"]).rstrip()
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

"""The systemd unit, which starts the service at boot."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from overlay.files import write_whole
from overlay.tools import run_tool
from pynq_driver.errors import InvalidArgument

NAME = "pynq-ecc.service"
DIRECTORY = Path("/etc/systemd/system")
KEYS = "/etc/pynq-ecc/keys"
AGENT_SOCKET = "/run/pynq-ecc-service/agent"


def unit_text(arguments: Sequence[str]) -> str:
    """Give the unit that ships, with this Python and these arguments of `serve` as its command."""
    command = " ".join(map(_quoted, [sys.executable, "-m", "pynq_driver", "serve", *arguments]))
    shipped = Path(__file__).with_name(NAME).read_text("utf-8")
    return re.sub("(?m)^ExecStart=.*$", lambda _: f"ExecStart={command}", shipped)


def install(text: str, *, replace: bool) -> Path:
    """Write the unit, and have systemd start it now and at every boot."""
    path = DIRECTORY / NAME
    if path.exists() and not replace and path.read_bytes() != text.encode():
        raise InvalidArgument(f"{path} exists, and differs: --force replaces it")
    try:
        write_whole(path, text.encode(), mode=0o644)
    except PermissionError:
        raise InvalidArgument(f"only root can write {path}: use sudo -i") from None
    for action in (["daemon-reload"], ["enable", NAME], ["restart", NAME]):
        run_tool("systemctl", ["systemctl", *action])
    return path


def _quoted(word: str) -> str:
    """Keep a word whole and literal, by the rules of systemd.service(5) for command lines."""
    if not word.isprintable():
        raise InvalidArgument(f"{word!r} cannot stand in a unit, as it has a control character")
    word = word.replace("%", "%%").replace("$", "$$")
    if re.fullmatch(r"[\w%$/.:@+=-]+", word, re.ASCII):
        return word
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'

"""Running build tools, and showing that they are still at work."""

import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from overlay.errors import ToolError


def run_tool(name: str, command: Sequence[str], directory: Path | None = None) -> str:
    """Run a command to its end and return its output."""
    try:
        result = subprocess.run(
            command,
            cwd=directory,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise ToolError(f"cannot run {name}: {error}") from error
    if result.returncode:
        ending = "\n".join(line[:300] for line in result.stdout.splitlines()[-20:])
        raise ToolError(f"{name} failed with status {result.returncode}:\n{ending}")
    return result.stdout


def progress_stream() -> TextIO:
    """Standard error, but not in a notebook, which would show it as an error."""
    return sys.stdout if type(sys.stdout).__module__.startswith("ipykernel") else sys.stderr


@contextmanager
def progress(activity: str) -> Iterator[None]:
    """Name a slow step, and add a dot every few seconds until it ends."""
    started = time.monotonic()
    ended, stream = threading.Event(), progress_stream()

    def add_dots() -> None:
        while not ended.wait(3):
            print(".", end="", file=stream, flush=True)

    print(f"{activity} ", end="", file=stream, flush=True)
    ticker = threading.Thread(target=add_dots, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        ended.set()
        ticker.join()
        print(f"... {time.monotonic() - started:.0f} s", file=stream, flush=True)

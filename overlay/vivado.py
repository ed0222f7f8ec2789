"""Runs a script in Vivado."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from overlay.errors import ToolError

VERSIONS = "2022.1 or 2024.1"
"""The releases that PYNQ 3.0 and 3.1 are built with, from which the block design's IP is taken."""


def find_vivado() -> str | None:
    """The Vivado on PATH, if any."""
    # Windows has the shell script too, beside the batch file, and cannot run it.
    return shutil.which("vivado.bat" if sys.platform == "win32" else "vivado")


def run_vivado(vivado: str, script: Path, show: Callable[[str], None]) -> None:
    """Run `script` in its own directory, passing each line of output to `show`."""
    log = script.with_suffix(".log")
    command = [str(Path(vivado).absolute()), "-mode", "batch", "-notrace", "-nojournal"]
    command += ["-log", log.name, "-source", script.name]
    errors = []
    try:
        process = subprocess.Popen(
            command,
            cwd=script.parent,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise ToolError(f"cannot start {vivado}: {error}") from error
    with process:
        for line in process.stdout or ():
            show(line.rstrip())
            if line.startswith("ERROR:"):
                errors.append(line.removeprefix("ERROR:").strip())
    # A batch file may lose the status of the program that it starts.
    if process.returncode or (errors and not script.with_suffix(".bit").exists()):
        cause = "\n".join(errors) or f"it ended with status {process.returncode}"
        raise ToolError(f"Vivado failed: {cause}\nIts log is {log}.")

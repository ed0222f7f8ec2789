"""Bubblewrap around a student's Python: no network, and no files but the installed programs."""

import os
import shutil
import site
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import hw
import overlay
import pynq_driver
from overlay.cache import cache_directory
from pynq_driver.errors import BackendUnavailable

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *("/etc/alternatives", "/etc/fonts", "/etc/ld.so.cache"),
)
_HOME = "/home/student"
_CACHE = f"{_HOME}/.cache/pynq-ecc"
_ADVICE = "--no-sandbox runs the students' code with your rights instead"


def sandbox(handed_in: Path, exercise_files: Sequence[Path]) -> list[str]:
    """The start of a command that runs this Python confined. Raises if it cannot do that here."""
    if (bwrap := shutil.which("bwrap")) is None:
        raise BackendUnavailable(
            f"grading needs bubblewrap (bwrap), which runs on Linux. {_ADVICE}"
        )
    packages = [Path(package.__path__[0]) for package in (hw, overlay, pynq_driver)]
    libraries = [*site.getsitepackages(), site.getusersitepackages()]
    python = [
        Path(prefix, part)
        for prefix in (sys.base_prefix, sys.prefix)
        for part in ("bin", "lib", "lib64", "pyvenv.cfg")
    ]
    environment = {
        "HOME": _HOME,
        "LANG": "C.UTF-8",
        "PATH": os.environ.get("PATH", os.defpath),
        "PYTHONPATH": os.pathsep.join(map(str, [packages[0].parent, site.getusersitepackages()])),
    }
    command = [
        # The environment may hold tokens, and the sandbox could read bubblewrap's own.
        *("env", "-i", *(f"{name}={value}" for name, value in environment.items())),
        *(bwrap, "--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"),
        *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", _HOME),
        *_read_only(_SYSTEM),
        # In case the class's folder lies among the system's.
        *("--tmpfs", str(handed_in.resolve())),
        *_read_only([*python, *libraries, *packages, *(each.resolve() for each in exercise_files)]),
        *_built_simulators(),
        *("--chdir", _HOME, "--remount-ro", "/proc"),
    ]
    trial = subprocess.run(
        [*command, sys.executable, "-c", ""], capture_output=True, text=True, errors="replace"
    )
    if trial.returncode:
        raise BackendUnavailable(f"the sandbox does not start ({trial.stderr.strip()}). {_ADVICE}")
    return command


def _read_only(paths: Sequence[str | Path]) -> list[str]:
    return [word for path in map(str, paths) for word in ("--ro-bind-try", path, path)]


def _built_simulators() -> list[str]:
    """Lend the lecturer's builds, since making one for each notebook would take minutes."""
    return [
        word
        for kind in ("verilog", "simulator")
        for entry in (cache_directory() / kind).glob("*")
        if entry.is_dir()
        for word in ("--ro-bind-try", str(entry), f"{_CACHE}/{kind}/{entry.name}")
    ]

"""Running `pynq-ecc` as a process of its own, for what depends on real streams and limits."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pynq_driver as ecc

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(ecc.__file__).parents[1])}
PROGRAM = [sys.executable, "-m", "pynq_driver"]


def shell(line, *, disk_bytes=None, **options):
    """Run a line of bash in which `ecc` is the command. No file can grow past `disk_bytes`."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (disk_bytes, disk_bytes))

    script = f'ecc() {{ "$0" -B -m pynq_driver "$@"; }}; {line}'
    return subprocess.run(
        ["bash", "-c", script, sys.executable],
        env=ENVIRONMENT,
        capture_output=True,
        preexec_fn=limit if disk_bytes else None,
        **options,
    )

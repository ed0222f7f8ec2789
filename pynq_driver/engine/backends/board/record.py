"""PYNQ's record of the last bitstream that it loaded, which outlives a reboot."""

import json
import os
import sys
import time
from pathlib import Path
from typing import NamedTuple

from overlay.files import write_whole


class Record(NamedTuple):
    """The record's file, when it was written, and what it says."""

    path: Path
    written_ns: int
    bitstream: Path
    digest: str


def record_directory() -> str:
    """Where PYNQ notes a bitstream, before it loads it."""
    return sys.modules["pynq.pl_server.global_state"].STATE_DIR


def record_paths() -> list[str]:
    """The record's file in PYNQ 3.1 and later, and in 3.0."""
    directory = record_directory()
    return [f"{directory}/global_pl_state_.json", f"{directory}/global_pl_state.json"]


def read_record() -> Record | None:
    """Read it directly, as PYNQ 3.0 replaces the recorded hash with that of the file as it is now.

    None if there is none, or if a power cut has left it unreadable.
    """
    for path in map(Path, record_paths()):
        try:
            with path.open() as file:
                state, written_ns = json.load(file), os.fstat(file.fileno()).st_mtime_ns
        except (FileNotFoundError, ValueError):
            continue
        return Record(path, written_ns, Path(state["bitfile_name"]), state["bitfile_hash"])
    return None


def is_of_this_boot(record: Record, run_directory: Path) -> bool:
    """Whether the record was written since the boot, which also emptied `run_directory`.

    The boards have no battery for their clock, so it may repeat itself at each boot, and jumps when
    the network comes up. So the clock judges a record only once. After that a note beside the
    record says that it was judged, and one in `run_directory` that it is of this boot.
    """
    judged, believed = record.path.with_name("pynq_ecc_judged"), run_directory / "believed"
    identity = f"{record.written_ns} {record.digest}"
    if not _says(judged, identity):
        now = time.time_ns()
        if now - time.clock_gettime_ns(time.CLOCK_BOOTTIME) <= record.written_ns <= now:
            run_directory.mkdir(mode=0o700, exist_ok=True)
            write_whole(believed, identity.encode())
        write_whole(judged, identity.encode())
    return _says(believed, identity)


def _says(note: Path, text: str) -> bool:
    return note.exists() and note.read_bytes() == text.encode()

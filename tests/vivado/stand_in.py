"""A `vivado` that is tclsh with recording stand-ins for Vivado's commands."""

import os
import shutil
from pathlib import Path

import pytest


class StandIn:
    def __init__(self, directory):
        self.executable = directory / "vivado"
        self.record = directory / "record"
        script = Path(__file__).with_name("vivado.tcl")
        self.executable.write_text(f'#!/bin/sh\nexec tclsh "{script}" "$@"\n')
        self.executable.chmod(0o755)

    def calls(self, command=None):
        """All calls in order, or the arguments of each call of one command."""
        lines = self.record.read_text().splitlines() if self.record.exists() else []
        calls = [line.split("\t") for line in lines]
        return calls if command is None else [call[1:] for call in calls if call[0] == command]


def stand_in_on_path(directory, monkeypatch):
    if shutil.which("tclsh") is None:
        pytest.skip("tclsh is not installed")
    stand_in = StandIn(directory)
    monkeypatch.setenv("RECORD", str(stand_in.record))
    monkeypatch.setenv("PATH", str(stand_in.executable.parent), prepend=os.pathsep)
    return stand_in

from typing import NamedTuple

import pytest

from pynq_driver.cli import main


class Finished(NamedTuple):
    status: int
    out: bytes
    err: str


@pytest.fixture
def command(tmp_path, monkeypatch, capsysbinary):
    """Runs `pynq-ecc` in an empty directory."""
    monkeypatch.chdir(tmp_path)

    def run(line, backend="software"):
        try:
            status = main([*line.split(), *(["--backend", backend] if backend else [])])
        except SystemExit as stop:
            status = stop.code
        out, err = capsysbinary.readouterr()
        return Finished(status, out, err.decode())

    return run

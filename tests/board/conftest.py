"""A virtual board as PYNQ's active device, so that `board` and `auto` take it for a real one."""

import shutil
from pathlib import Path

import pytest

from hw.spec.cores import get_core
from pynq_driver import bitstreams


@pytest.fixture
def pynq(virtual):
    """The real package. Depending on `virtual` skips a test where that cannot run."""
    import pynq

    import pynq_driver.ip  # noqa: F401 (an installed package has an entry point for this)

    return pynq


@pytest.fixture
def board(pynq):
    from overlay.virtual import VirtualBoard

    with VirtualBoard() as board:
        yield board


@pytest.fixture
def embedded(request, pynq, tmp_path, monkeypatch):
    """PYNQ's own device class on a board that has just booted, by default an Ultra96."""
    from tests.board.embedded import EmbeddedBoard

    name, pll_mhz = getattr(request, "param", ("ultra96", 1500))
    if name == "pynq-z2" and not pynq.__version__.startswith("3."):
        pytest.skip("PYNQ 4 has no Zynq-7000")
    board = EmbeddedBoard(name, pll_mhz, tmp_path, monkeypatch)
    yield board
    board.close()


@pytest.fixture
def make_bitstream(board, tmp_path):
    """Copy the overlay to a new name, with pieces of its .hwh replaced."""

    def make(name="ecc_fast", edits=(), clock_mhz=None):
        source = Path(board.bitstream(get_core("fast"), clock_mhz))
        text = source.with_suffix(".hwh").read_text()
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        path = tmp_path / f"{name}.bit"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(name.encode() + source.read_bytes())
        path.with_suffix(".hwh").write_text(text)
        return path

    return make


@pytest.fixture
def bitstream(make_bitstream):
    return make_bitstream()


@pytest.fixture
def other_design(make_bitstream):
    """A design with no coprocessor."""
    return make_bitstream("other", [("module_ref:ecc_fast", "module_ref:blinker")])


@pytest.fixture(autouse=True)
def bitstream_directory(tmp_path, monkeypatch):
    """An empty place for installed bitstreams, whatever this checkout's holds."""
    directory = tmp_path / "installed"
    directory.mkdir()
    monkeypatch.setattr(bitstreams, "__file__", str(directory / "__init__.py"))
    return directory


@pytest.fixture
def installed(bitstream, bitstream_directory):
    shutil.copy(bitstream.with_suffix(".hwh"), bitstream_directory)
    return Path(shutil.copy(bitstream, bitstream_directory))

"""The host of a real board, with files of our own in place of the kernel's."""

import os
import sys
import tty
from contextlib import closing

import pytest

from pynq_driver.engine.backends.board import linux
from pynq_driver.engine.backends.board.host import Loaded
from pynq_driver.errors import HardwareError


@pytest.fixture
def host(monkeypatch, tmp_path):
    (tmp_path / "state").write_text("operating\n")
    monkeypatch.setattr(linux, "FPGA_MANAGER", tmp_path)
    monkeypatch.setattr(linux.Linux, "lock_directory", tmp_path / "run")
    monkeypatch.setattr(linux, "check_system", lambda: None)
    return linux.Linux()


def test_uio_unmasks_before_each_wait_and_consumes_each_event():
    kernel, device = os.openpty()
    tty.setraw(device)
    unmask = (1).to_bytes(4, sys.byteorder)
    with closing(linux.Uio(os.ttyname(device))) as line:
        line.wait(0.001)
        assert os.read(kernel, 4) == unmask
        os.write(kernel, (7).to_bytes(4, sys.byteorder))
        line.wait(60)
        assert os.read(kernel, 4) == unmask
    os.set_blocking(device, False)
    with pytest.raises(BlockingIOError):
        os.read(device, 4)
    os.close(kernel)
    os.close(device)


@pytest.mark.filterwarnings("ignore:The `json` method is deprecated")
def test_the_record_that_pynq_writes_at_a_download_is_read(host, pynq, tmp_path, monkeypatch):
    state = pynq.pl_server.global_state
    monkeypatch.setattr(state, "STATE_DIR", str(tmp_path))
    monkeypatch.setattr(state, "initial_global_state_file_boot_check", lambda: None)
    assert Loaded.on(host) is None
    blank = host.download_stamp()

    path = tmp_path / "design.bit"
    path.write_bytes(b"first")
    fields = {"active_name": "board", "timestamp": "", "bitfile_hash": state.bitstream_hash(path)}
    state.save_global_state(state.GlobalState(bitfile_name=str(path), **fields))
    assert Loaded.on(host).path == path
    assert Loaded.on(host).matches(path)
    stamp = host.download_stamp()
    assert host.download_stamp() == stamp != blank
    state.save_global_state(state.GlobalState(bitfile_name=f"{path}.other", **fields))
    assert host.download_stamp() != stamp
    path.write_bytes(b"rebuilt")
    assert not Loaded.on(host).matches(path)

    monkeypatch.setattr(state, "initial_global_state_file_boot_check", state.clear_global_state)
    stamp = host.download_stamp()
    assert Loaded.on(host) is None
    assert host.download_stamp() != stamp


def test_a_record_that_cannot_be_watched_is_named(host, pynq, tmp_path, monkeypatch):
    monkeypatch.setattr(pynq.pl_server.global_state, "STATE_DIR", str(tmp_path / "gone"))
    with pytest.raises(HardwareError, match="gone for another overlay with inotify: No such"):
        host.download_stamp()


def test_the_fabric_is_in_use_while_another_process_maps_it(host, tmp_path, monkeypatch):
    def process(pid, mapped):
        (tmp_path / str(pid)).mkdir()
        line = f"b6f00000-b6f01000 rw-s f8000000 00:06 7          {mapped}\n"
        (tmp_path / str(pid) / "maps").write_text(line)

    monkeypatch.setattr(linux, "PROCESSES", tmp_path)
    process(os.getpid(), "/dev/mem")
    process(os.getpid() + 1, "/usr/lib/libc.so.6")
    assert not host.fabric_in_use()
    process(os.getpid() + 2, "/dev/mem")
    assert host.fabric_in_use()

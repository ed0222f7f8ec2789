"""A board that has just booted: BOOT.BIN has loaded a design, and PYNQ's record may be stale."""

import os
import time
from pathlib import Path

import pytest

import pynq_driver as ecc
from hw.spec.cores import FAST
from pynq_driver.engine.backends.board import open_bus

pytestmark = pytest.mark.filterwarnings("ignore:The `.*` method is deprecated")
YEAR = 365 * 86400


@pytest.fixture
def path(embedded):
    return embedded.build(FAST)


def open_in_a_new_process(embedded, path, replace=True):
    embedded.start_process()
    open_bus(FAST, path, interrupts=False, replace=replace).close()


def record_of(embedded):
    [record] = embedded.directory.glob("global_pl_state*.json")
    return record


@pytest.mark.parametrize("seconds_ago", [YEAR, -YEAR])
def test_a_record_from_outside_this_boots_time_is_not_believed(pynq, embedded, path, seconds_ago):
    pynq.Overlay(path)
    embedded.reboot()
    os.utime(record_of(embedded), (time.time() - seconds_ago,) * 2)
    for _ in range(2):
        open_in_a_new_process(embedded, path)
        assert embedded.loads == 2


def test_nor_is_one_of_an_earlier_boot_when_the_clock_repeats_itself(embedded, path):
    open_in_a_new_process(embedded, path)
    embedded.reboot()
    open_in_a_new_process(embedded, path)
    assert embedded.loads == 2


def test_a_record_of_this_boot_stays_good_when_the_clock_jumps(pynq, embedded, path, monkeypatch):
    pynq.Overlay(path)
    open_in_a_new_process(embedded, path)
    later = time.time_ns() + YEAR * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    open_in_a_new_process(embedded, path)
    assert embedded.loads == 1


def test_an_overlay_that_was_not_downloaded_since_the_boot_is_refused(pynq, embedded, path):
    open_in_a_new_process(embedded, path)
    embedded.reboot()
    embedded.start_process()
    with pytest.raises(ecc.HardwareError, match="not what the fabric holds"):
        open_bus(FAST, pynq.Overlay(path, download=False), interrupts=False, replace=True)
    open_bus(FAST, pynq.Overlay(path), interrupts=False, replace=True).close()


@pytest.mark.parametrize("damage", ["a failed load", "a power cut"])
def test_a_record_that_no_load_followed_is_not_believed(embedded, path, damage):
    open_in_a_new_process(embedded, path)
    if damage == "a failed load":
        Path(embedded.directory, "sys/class/fpga_manager/fpga0/state").write_text("write error\n")
    else:
        record_of(embedded).write_bytes(b"")
    open_in_a_new_process(embedded, path)
    assert embedded.loads == 2


@pytest.mark.parametrize("stale_record", [False, True])
def test_auto_leaves_a_design_that_is_not_on_record(embedded, path, caplog, stale_record):
    if stale_record:
        open_in_a_new_process(embedded, path)
        embedded.reboot()
        embedded.start_process()
    with ecc.connect("auto", overlay=path) as device:
        assert (device.backend, embedded.loads) == ("software", stale_record)
    assert "no record" in caplog.text


def test_auto_loads_a_blank_fabric(embedded, path):
    embedded.reboot("unknown")
    open_in_a_new_process(embedded, path, replace=False)
    assert embedded.loads == 1

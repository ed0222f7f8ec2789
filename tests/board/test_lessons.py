"""A lesson's first cell, run again on a board."""

from collections import defaultdict
from itertools import chain

import pytest

import pynq_driver as ecc
from pynq_driver import teach
from pynq_driver.teach import connection


@pytest.fixture(autouse=True)
def new_kernel(installed, monkeypatch):
    monkeypatch.setattr(connection, "_opened", opened := defaultdict(list))
    yield
    for device in chain.from_iterable(opened.values()):
        device.close()


def test_it_keeps_the_board_and_the_keys():
    key = teach.connect("best").generate_key("P-256")
    with ecc.connect("best") as second:
        assert second.backend == "rtl"
    device = teach.connect("best")
    key.sign(b"message")
    assert (device.last_run.backend, device.last_run.cycles) == ("virtual", 5_398)


@pytest.mark.parametrize("event", ["closed", "loaded again"])
def test_it_replaces_a_device_that_no_longer_works(pynq, installed, event):
    first = teach.connect("best")
    first.close() if event == "closed" else pynq.Overlay(str(installed))
    device = teach.connect("best")
    assert device is not first and device.backend == "virtual"
    assert device.field(23).multiply(5, 6) == 7


@pytest.mark.parametrize("core", ["fast", "sm2", "binary", "ananyi"])
def test_other_arguments_give_another_device(core):
    device = teach.connect("model", core)
    assert teach.connect("model", core=core) is device
    assert teach.connect("model", core, verify_results=True) is not device
    assert device.core.name == core

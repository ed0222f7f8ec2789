"""PYNQ's own device class, which `virtual` goes round."""

from pathlib import Path

import pytest

import pynq_driver as ecc
from hw.spec.cores import get_core
from tests.board.signing import check_signs, check_signs_a_batch

FAST = get_core("fast")
pytestmark = [
    pytest.mark.filterwarnings("ignore:The `.*` method is deprecated"),
    pytest.mark.parametrize(
        "embedded", [("pynq-z2", 1000), ("kv260", 1000), ("zcu104", 1500)], ids=str, indirect=True
    ),
]


def test_a_load_sets_the_clock_and_the_ports_and_a_later_process_needs_none(pynq, embedded):
    ultrascale = embedded.board.family.machine == "aarch64"
    if ultrascale:
        # An earlier design left both ports at 32 bits.
        host_width, memory_width = (
            embedded.registers.view(a, 24) for a in (0xFD615000, 0xFD380000)
        )
        host_width[0], memory_width[[0, 5]] = 0, 2
    with ecc.connect("board", overlay=embedded.build(FAST, 50)) as device:
        assert type(pynq.Device.active_device).__name__ == "EmbeddedDevice"
        assert embedded.registers.clock_mhz == 50 == pytest.approx(device.clock_mhz, rel=1e-4)
        check_signs(device)
        assert device.last_run.backend == "board"
    if ultrascale:
        assert (host_width[0] >> 8 & 3, *memory_width[[0, 5]]) == (2, 0, 0)  # 128 bits

    embedded.start_process()
    with ecc.connect() as device:
        check_signs_a_batch(device, 2)
        assert (device.backend, embedded.loads) == ("board", 1)


def test_a_bitstream_rebuilt_at_the_same_path_runs_at_its_own_clock(embedded):
    for loads, clock_mhz in enumerate((50, 25, 50), 1):
        ecc.connect("board", overlay=embedded.build(FAST, clock_mhz)).close()
        assert (embedded.loads, embedded.registers.clock_mhz) == (loads, clock_mhz)
        if loads == 2:
            embedded.start_process()


def test_a_plain_overlay_of_a_rebuilt_bitstream_never_runs_too_fast(pynq, embedded):
    pynq.Overlay(embedded.build(FAST, 50))
    overlay = pynq.Overlay(embedded.build(FAST, 25))
    if pynq.__version__.startswith("3.0"):  # It has served the old metadata.
        with pytest.raises(ecc.HardwareError, match=r"call pynq.PL.reset\(\)"):
            overlay.ecc.connect()
        pynq.PL.reset()
        overlay = pynq.Overlay(overlay.bitfile_name)
    with overlay.ecc.connect():
        assert embedded.registers.clock_mhz == 25


def test_a_truncated_bitstream_never_reaches_the_fabric(embedded):
    path = Path(embedded.build(FAST))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ecc.HardwareError, match=r"cannot load .*Invalid length"):
        ecc.connect("board", overlay=path)
    assert embedded.loads == 0

"""Finding, loading and checking an overlay, through the real pynq package."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import pynq_driver as ecc
from hw.spec.cores import get_core
from hw.spec.registers import Register
from overlay.simulator import Simulator
from pynq_driver.device import known_answer
from tests.board.signing import check_signs, check_signs_a_batch

OWN_DESIGN = [
    ("0x43C00000", "0x60080000"),
    ("0x43C7FFFF", "0x600FFFFF"),
    ('FULLNAME="/ecc"', 'FULLNAME="/crypto/signer"'),
    ("xilinx.com:module_ref", "xilinx.com:user"),
]
NO_INTERRUPT = [("ip:axi_intc", "ip:something_else")]


def test_a_plain_overlay_gives_a_working_device(pynq, bitstream):
    block = pynq.Overlay(str(bitstream)).ecc
    assert type(block).__name__ == "Coprocessor"
    assert "generate_key" in dir(block)
    assert not hasattr(block, "_repr_html_")
    check_signs(block)
    assert block.last_run.backend == "virtual"
    block.close()
    with block.connect(completion="interrupt") as device:
        check_signs(device)


def test_a_block_keeps_its_protections_when_it_opens_again(pynq, bitstream):
    def cycles():
        block.private_key("P-192", 5).public_key()
        return block.last_run.cycles

    block = pynq.Overlay(str(bitstream)).ecc
    plain = cycles()
    block.connect(verify_results=True)
    block.close()
    assert cycles() >= 2 * plain
    block.close()


def test_a_cell_that_loads_the_overlay_can_be_run_again(pynq, bitstream):
    old = pynq.Overlay(str(bitstream)).ecc
    key = old.generate_key("P-256")
    new = pynq.Overlay(str(bitstream)).ecc
    check_signs(new)
    with pytest.raises(ecc.HardwareError, match="connect again"):
        key.sign(b"message")
    old.close()
    check_signs(new)
    new.close()


def test_a_device_never_accesses_a_design_loaded_over_it(pynq, bitstream, other_design):
    with ecc.connect("board", overlay=bitstream) as device:
        pynq.Overlay(str(other_design))
        with pytest.raises(ecc.HardwareError, match="loaded over this device"):
            check_signs(device)


def test_a_block_can_be_first_used_in_a_thread_without_an_event_loop(pynq, bitstream):
    overlay = pynq.Overlay(str(bitstream))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: check_signs(overlay.ecc)).result()
    overlay.ecc.close()


def test_threads_that_first_use_a_block_together_get_one_device(pynq, bitstream):
    block = pynq.Overlay(str(bitstream)).ecc
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: block.serves.__self__, range(4)))) == 1
    block.close()


@pytest.mark.parametrize("given", ["path", "overlay", "block", "nothing"])
def test_the_block_is_found_in_a_users_own_design(pynq, board, make_bitstream, given):
    path = make_bitstream("mine", OWN_DESIGN)
    overlay = pynq.Overlay(str(path))
    assert overlay.ip_dict["crypto/signer"]["phys_addr"] == 0x6008_0000
    fabric = board.fabric
    choices = {"path": path, "overlay": overlay, "block": overlay.crypto.signer, "nothing": None}
    with ecc.connect("board", overlay=choices[given], completion="interrupt") as device:
        check_signs(device)
    assert board.fabric is fabric
    assert overlay.is_loaded()


def test_board_loads_the_installed_bitstream_over_another_design(pynq, installed, other_design):
    other = pynq.Overlay(str(other_design))
    with ecc.connect("board") as device:
        check_signs(device)
    assert not other.is_loaded()


def test_a_rebuilt_bitstream_is_loaded_again_at_its_own_clock(pynq, make_bitstream):
    ecc.connect("board", overlay=make_bitstream()).close()
    ecc.connect("board", overlay=make_bitstream(clock_mhz=50)).close()
    assert pynq.Clocks.fclk0_mhz == 50


def test_no_bitstream(board):
    with pytest.raises(ecc.BackendUnavailable, match=r"no bitstream .* `pynq-ecc build`"):
        ecc.connect("board")


def test_a_missing_hwh(bitstream):
    bitstream.with_suffix(".hwh").unlink()
    with pytest.raises(ecc.HardwareError, match=r"ecc_fast.hwh is missing: copy"):
        ecc.connect("board", overlay=bitstream)


def test_a_truncated_hwh(bitstream):
    os.truncate(bitstream.with_suffix(".hwh"), 500)
    with pytest.raises(ecc.HardwareError, match=r"cannot read .* copy or build it again"):
        ecc.connect("board", overlay=bitstream)


def test_a_wrong_overlay_is_refused_before_it_is_loaded(board, other_design):
    with pytest.raises(ecc.HardwareError, match=r"wrong overlay.*pynq-ecc build --core fast"):
        ecc.connect("board", overlay=other_design)
    assert board.ecc_host.last_download() is None


@pytest.mark.parametrize(
    "register", [Register.MAGIC, Register.ISA_VERSION, Register.CORE_NAME_LOW, Register.BUILD_HASH]
)
def test_a_stale_overlay_is_refused_and_left_unlocked(bitstream, monkeypatch, register):
    read = Simulator.read

    def read_stale(simulator, offset, count):
        words = read(simulator, offset, count)
        if offset <= register < offset + 4 * count:
            words[(register - offset) // 4] ^= 1
        return words

    with monkeypatch.context() as patch:
        patch.setattr(Simulator, "read", read_stale)
        with pytest.raises(ecc.HardwareError, match=r"build|load"):
            ecc.connect("board", overlay=bitstream)
    ecc.connect("board", overlay=bitstream).close()


def test_a_wrong_known_answer_keeps_the_device_from_opening(bitstream, monkeypatch):
    def fail(supervisor):
        raise ecc.HardwareError("wrong answer")

    with monkeypatch.context() as patch:
        patch.setattr(known_answer, "check_known_answers", fail)
        with pytest.raises(ecc.HardwareError, match="wrong answer"):
            ecc.connect("board", overlay=bitstream)
    ecc.connect("board", overlay=bitstream).close()


@pytest.mark.parametrize(("built", "running"), [(None, 250), (50, 100)])
def test_a_clock_above_the_limit_is_refused_with_a_remedy(pynq, make_bitstream, built, running):
    overlay = pynq.Overlay(str(make_bitstream(clock_mhz=built)))
    pynq.Clocks.fclk0_mhz = running
    with pytest.raises(ecc.HardwareError, match=f"clock is {running}.0 MHz, above") as refusal:
        ecc.connect("board", overlay=overlay)
    pynq.Clocks.fclk0_mhz = float(str(refusal.value).split("set pynq.Clocks.fclk0_mhz = ")[1])
    ecc.connect("board", overlay=overlay).close()


def test_the_clock_that_is_checked_is_the_one_wired_to_the_block(pynq, make_bitstream):
    overlay = pynq.Overlay(str(make_bitstream(edits=[("FCLK_CLK0", "FCLK_CLK2")])))
    pynq.Clocks.fclk2_mhz = 250
    with pytest.raises(ecc.HardwareError, match="fclk2_mhz"):
        ecc.connect("board", overlay=overlay)


def test_an_overlay_that_is_not_in_the_fabric_is_never_accessed(pynq, bitstream, other_design):
    never_loaded = pynq.Overlay(str(bitstream), download=False)
    assert never_loaded.is_loaded()  # which is why PYNQ cannot be asked
    with pytest.raises(ecc.HardwareError, match="not what the fabric holds"):
        ecc.connect("board", overlay=never_loaded)

    replaced = pynq.Overlay(str(bitstream))
    pynq.Overlay(str(other_design))
    with pytest.raises(ecc.HardwareError, match="not what the fabric holds"):
        ecc.connect("board", overlay=replaced)


def test_too_small_an_address_range(make_bitstream):
    with pytest.raises(ecc.HardwareError, match="64K of addresses: give it 512K"):
        ecc.connect("board", overlay=make_bitstream(edits=[("0x43C7FFFF", "0x43C0FFFF")]))


def test_a_design_without_an_interrupt_can_only_poll(make_bitstream):
    path = make_bitstream(edits=NO_INTERRUPT)
    with pytest.raises(ecc.HardwareError, match=r"axi_intc.*use polling"):
        ecc.connect("board", overlay=path, completion="interrupt")
    with ecc.connect("board", overlay=path) as device:
        check_signs(device)


def test_pynq_remote_is_refused(board, bitstream, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PYNQ_REMOTE_DEVICES", "set")
        with pytest.raises(ecc.BackendUnavailable, match="clear text"):
            ecc.connect("board", overlay=bitstream)
    board.capabilities["REMOTE"] = True
    with pytest.raises(ecc.BackendUnavailable, match="clear text"):
        ecc.connect("board", overlay=bitstream)


def test_virtual_boards_work_side_by_side_and_leave_pynq_as_it_was(pynq, board, make_bitstream):
    slow_path = make_bitstream(clock_mhz=50)
    with ecc.connect("virtual") as fast, ecc.connect("virtual", overlay=slow_path) as slow:
        for device, clock_mhz in ((fast, get_core("fast").clock_mhz), (slow, 50)):
            check_signs_a_batch(device, 2)
            run = device.last_run
            assert run.cycles / run.breakdown.compute == pytest.approx(clock_mhz * 1e6)
    assert pynq.Device.active_device is board
    assert pynq.Clocks.fclk0_mhz == 100

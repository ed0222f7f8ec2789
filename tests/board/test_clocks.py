"""The clock on both families: set, read back, and held to the build's limit."""

import re
from contextlib import ExitStack

import pytest

import pynq_driver as ecc
from hw.spec.cores import get_core
from overlay.blocks import find_blocks
from overlay.boards import BOARDS
from overlay.design import Design
from overlay.hwh import hwh
from pynq_driver.cli import main
from pynq_driver.measure.selftest import answers, timing
from tests.inside import tamper

FAST = get_core("fast")


@pytest.fixture
def boot(pynq):
    from overlay.virtual import VirtualBoard

    with ExitStack() as boards:
        yield lambda *arguments: boards.enter_context(VirtualBoard(*arguments))


@pytest.mark.parametrize("loaded_by", ["connect", "pynq"])
@pytest.mark.parametrize(("pll_mhz", "divisor"), [(1000, 17), (1200, 20), (1500, 25), (2000, 34)])
def test_the_clock_is_set_for_whichever_pll_the_image_has(pynq, boot, pll_mhz, divisor, loaded_by):
    board = boot("kv260", pll_mhz)
    overlay = board.bitstream(FAST, 60)
    if loaded_by == "pynq":
        overlay = pynq.Overlay(overlay)
    with ecc.connect("board", overlay=overlay) as device:
        assert board.clock_mhz == pytest.approx(pll_mhz / divisor)
        assert device.clock_mhz == pytest.approx(board.clock_mhz, rel=1e-4)


def test_on_ultrascale_a_raised_clock_is_refused_and_a_lowered_one_is_kept(pynq, boot):
    board = boot("zcu104", 1000)
    overlay = pynq.Overlay(board.bitstream(FAST, 60))
    pynq.Clocks.fclk0_mhz = 100
    with pytest.raises(ecc.HardwareError, match=r"100.0 MHz, above .* of 60.0 MHz") as refusal:
        ecc.connect("board", overlay=overlay)
    assert str(refusal.value).endswith("set pynq.Clocks.fclk0_mhz = 58.82")
    pynq.Clocks.fclk0_mhz = 25
    with ecc.connect("board", overlay=overlay):
        assert board.clock_mhz == 25


@pytest.mark.parametrize("name", ["pynq-z2", "kv260"])
def test_a_fault_names_a_clock_that_was_raised_after_connect(pynq, boot, monkeypatch, name):
    board = boot(name)
    with ecc.connect("board", overlay=board.bitstream(FAST, 50)) as device:
        key = device.generate_key("P-192")
        tamper(
            monkeypatch, device, lambda routine, inputs, outcome, row: outcome._replace(faults=1)
        )
        with pytest.raises(ecc.HardwareError) as plain:
            key.sign(b"message")
        assert "MHz" not in str(plain.value)
        pynq.Clocks.fclk0_mhz = 100
        with pytest.raises(ecc.HardwareError, match=r"the clock is 100\.0 MHz, above"):
            key.sign(b"message")


@pytest.mark.parametrize("during", ["checks", "warm"])
def test_selftest_notices_a_clock_that_is_raised_while_it_runs(
    pynq, make_bitstream, monkeypatch, capsys, during
):
    def step(name):
        if name == during:
            pynq.Clocks.fclk0_mhz = 100
        return {}

    monkeypatch.setattr(answers, "checks", lambda *_: step("checks"))
    monkeypatch.setattr(timing, "warm", lambda *_: step("warm"))
    assert main(["selftest", "--overlay", str(make_bitstream(clock_mhz=50))]) == 3
    assert "FAILED: the clock is 100.0 MHz, above" in capsys.readouterr().out


def test_a_buffer_outside_what_the_design_maps_is_refused(make_bitstream):
    path = make_bitstream(edits=[("0x1FFFFFFF", "0x0FFFFFFF")])
    with ecc.connect("board", overlay=path) as device:
        with pytest.raises(ecc.HardwareError, match=r"can reach \(0x0 to 0xfffffff\)"):
            device.generate_key("P-192").sign_many([b"one", b"two"])


def test_an_overlay_for_the_other_family_is_refused_before_it_is_loaded(boot):
    path = boot("pynq-z2").bitstream(FAST)
    board = boot("ultra96")
    with pytest.raises(ecc.HardwareError, match=r"is for a Zynq-7000, .* --board kv260\|zcu104"):
        ecc.connect("board", overlay=path)
    assert board.ecc_host.last_download() is None


WIZARD = """<MODULE INSTANCE="wizard" FULLNAME="/wizard" MODTYPE="clk_wiz" VLNV="a:ip:clk_wiz:6.0">
<PORTS>
<PORT NAME="clk_in1" DIR="I" SIGIS="clk" CLKFREQUENCY="25000000">{}</PORT>
<PORT NAME="clk_out1" DIR="O" SIGIS="clk" CLKFREQUENCY="50000000"/>
</PORTS></MODULE></MODULES>"""
FROM_THE_PS = '<CONNECTIONS><CONNECTION INSTANCE="ps7" PORT="FCLK_CLK0" /></CONNECTIONS>'


def behind_a_wizard(path, wizard_input):
    """The block gets 50 MHz from a block that doubles its input."""
    file = path.with_suffix(".hwh")
    direct = r'(<PORT NAME="aclk".*?)INSTANCE="ps7" PORT="FCLK_CLK0"'
    text = re.sub(direct, r'\1INSTANCE="wizard" PORT="clk_out1"', file.read_text(), flags=re.S)
    file.write_text(text.replace("</MODULES>", WIZARD.format(wizard_input)))
    return str(path)


def test_a_clock_is_followed_through_a_wizard(pynq, make_bitstream, caplog):
    overlay = pynq.Overlay(behind_a_wizard(make_bitstream(clock_mhz=50), FROM_THE_PS))
    with pytest.raises(ecc.HardwareError, match=r"is 100.0 MHz, above .*fclk0_mhz = 25.00"):
        ecc.connect("board", overlay=overlay)
    pynq.Clocks.fclk0_mhz = 25
    with ecc.connect("board", overlay=overlay) as device:
        assert device.clock_mhz == 50
    assert not caplog.messages


def test_a_clock_that_cannot_be_read_back_is_not_trusted_silently(make_bitstream, caplog):
    ecc.connect("board", overlay=behind_a_wizard(make_bitstream(clock_mhz=50), "")).close()
    [warning] = caplog.messages
    assert "cannot read back the clock of ecc" in warning and "50.0 MHz" in warning


@pytest.mark.parametrize(
    ("edit", "memory"),
    [
        (('BASEVALUE="0x00000000"', 'BASEVALUE="0x40000000"'), range(1 << 30, 2 << 30)),
        (("0x7FFFFFFF", "0xFFFFFFFFF"), range(1 << 32)),
        (("HP0_DDR_LOW", "HP0_LPS_OCM"), range(0)),
    ],
)
def test_the_memory_is_the_ddr_that_32_bits_reach(tmp_path, edit, memory):
    path = tmp_path / "design.hwh"
    path.write_text(hwh(Design(FAST, BOARDS["aup-zu3"])).replace(*edit))
    assert find_blocks(path)[0].memory == memory

"""`pynq-ecc selftest`."""

import re

from pynq_driver.cli import main
from pynq_driver.crypto.keys import PrivateKey


def test_a_good_board_passes_and_is_timed_beside_openssl(make_bitstream, capsys):
    overlay = str(make_bitstream(clock_mhz=50))
    assert main(["selftest", "--overlay", overlay, "--curve", "P-256", "--batch", "2"]) == 0
    report = capsys.readouterr().out
    assert re.search(r"pynq +3\.", report)
    assert re.search(r"clock +50\.0 MHz", report)
    assert report.count(" right\n") == 3
    for work in ("sign, one", "sign, each of 2", "verify, each of 2", "exchange, each of 2"):
        assert re.search(rf"{work}( +[\d,]+){{3}}\n", report)
    assert "simulator's times" in report
    assert report.endswith("PASSED\n")


def test_a_bad_set_up_still_gives_a_report(board, capsys):
    assert main(["selftest"]) == 3
    report = capsys.readouterr().out
    assert "XILINX_XRT" in report
    assert "FAILED: no bitstream" in report


def test_a_wrong_result_fails_and_the_other_checks_still_run(monkeypatch, capsys):
    exchange = PrivateKey.exchange

    def faulty_on_p384(key, public):
        wrong = key.curve.name == "P-384" and isinstance(public, tuple)
        return b"wrong" if wrong else exchange(key, public)

    monkeypatch.setattr(PrivateKey, "exchange", faulty_on_p384)
    assert main(["selftest", "--backend", "software"]) == 3
    report = capsys.readouterr().out
    assert re.search("P-384 against software +FAILED: wrong shared secret", report)
    assert re.search("P-521 against software +right", report)
    assert "PASSED" not in report


def test_bad_options_are_bad_input():
    assert main(["selftest", "--curve", "P-255"]) == 2
    assert main(["selftest", "--batch", "0"]) == 2


def test_a_curve_that_the_core_lacks_is_bad_input(capsys):
    assert main(["selftest", "--backend", "model", "--curve", "K-163"]) == 2
    report, error = capsys.readouterr()
    assert "FAILED" not in report and "the binary core serves it" in error

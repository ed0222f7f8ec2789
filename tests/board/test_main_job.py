"""From `build` to checked signatures on `virtual`, for each family that this PYNQ serves."""

import pytest

import pynq_driver as ecc
from pynq_driver.cli import main
from tests.board.signing import check_signs, check_signs_a_batch
from tests.vivado.stand_in import stand_in_on_path


@pytest.mark.parametrize("board", ["pynq-z2", "zcu104"])
def test_build_load_sign_verify_and_agree(pynq, board, tmp_path, monkeypatch):
    stand_in_on_path(tmp_path, monkeypatch)
    monkeypatch.setenv("SETUP_SLACK", "-0.5")
    assert main(["build", "--board", board, "--out", str(tmp_path)]) == 0
    overlay = tmp_path / "ecc_fast.bit"
    if board == "pynq-z2" and pynq.__version__.startswith("4."):
        with pytest.raises(ecc.BackendUnavailable, match=r"need 3\.0\.1 or 3\.1"):
            ecc.connect("virtual", overlay=overlay)
        return
    with ecc.connect("virtual", overlay=overlay, completion="interrupt") as device:
        check_signs(device)
        check_signs_a_batch(device, 3)
        key, peer = device.generate_key("P-256"), ecc.connect("software").generate_key("P-256")
        theirs = device.public_key("P-256", peer.public_key().point)
        theirs.verify(peer.sign(b"message"), b"message")
        assert key.exchange(theirs) == peer.exchange(key.public_key().point)

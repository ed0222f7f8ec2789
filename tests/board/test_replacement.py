"""An overlay that another process loads through plain PYNQ, under a device of ours."""

import hashlib
from pathlib import Path

import pytest

import pynq_driver as ecc
from hw.spec.cores import FAST
from pynq_driver.device import known_answer
from pynq_driver.device.selection import COMPLETIONS
from pynq_driver.engine.backends.board.bus import BoardBus
from tests.inside import supervisor_of
from tests.trust.small_curves import SMALL_CURVES, Judge
from tests.trust.sweep import Raw, read_windows

CURVE = SMALL_CURVES[0]
JUDGE = Judge(CURVE, 101)
REPLACED = "loaded over this device"


def load_elsewhere(board, bitstream):
    """The fabric changes, and our PYNQ does not hear of it.

    PYNQ's record on disk changes only if the bitstream is another.
    """
    from overlay.virtual.fabric import Fabric

    metadata = board.__dict__.setdefault("metadata", {})
    if bitstream not in metadata:
        metadata[bitstream] = board.get_bitfile_metadata(str(bitstream))
    board.fabric.close()
    board.fabric = Fabric(metadata[bitstream], board.cores)
    board.ecc_host.downloaded = Path(bitstream), hashlib.sha1(bitstream.read_bytes()).hexdigest()


WORK = {
    "exchange": lambda key: key.exchange(JUDGE.point) == JUDGE.exchange(JUDGE.point),
    "batch": lambda key: key.exchange_many([JUDGE.point]) == [JUDGE.exchange(JUDGE.point)],
}


@pytest.mark.full
@pytest.mark.parametrize("work", ["exchange", "batch"])
def test_the_same_bitstream_before_any_access_never_gives_a_wrong_result(
    pynq, board, bitstream, monkeypatch, work
):
    def counted(access):
        def call(*arguments):
            accesses.append(arguments)
            if len(accesses) == moment:
                load_elsewhere(board, bitstream)
            return access(*arguments)

        return call

    monkeypatch.setattr(known_answer, "check_known_answers", lambda _: None)
    for name in ("read", "write", "read_word", "write_word"):
        monkeypatch.setattr(BoardBus, name, counted(getattr(BoardBus, name)))
    overlay, outcomes = pynq.Overlay(str(bitstream)), []
    while True not in outcomes:
        accesses, moment = [], None
        with ecc.connect("board", overlay=overlay) as device:
            key = device.private_key(CURVE, JUDGE.d)
            assert WORK[work](key)
            accesses, moment = [], len(outcomes) + 1
            try:
                outcomes.append(WORK[work](key))
            except ecc.HardwareError as error:
                outcomes.append(REPLACED in str(error) and "refused")
                # The new core was not in secret mode when it was given the key.
                assert not read_windows(Raw(board), FAST).any()
            moment = None
    # Only once the result has been read and confirmed is it too late to matter.
    assert len(outcomes) > 5 and set(outcomes[:-1]) == {"refused"}


def test_the_refusal_lasts_and_a_new_device_works(board, bitstream):
    with ecc.connect("board", overlay=bitstream) as old:
        load_elsewhere(board, bitstream)
        for work in ("batch", "exchange"):
            with pytest.raises(ecc.HardwareError, match=REPLACED):
                WORK[work](old.private_key(CURVE, JUDGE.d))
        with ecc.connect("board") as new:
            old.close()
            assert WORK["exchange"](new.private_key(CURVE, JUDGE.d))


@pytest.mark.parametrize(
    ("moment", "completion"), [("idle", "polling"), *(("waiting", each) for each in COMPLETIONS)]
)
def test_another_design_is_never_accessed(
    board, bitstream, other_design, monkeypatch, moment, completion
):
    def replace(*_):
        load_elsewhere(board, other_design)
        board.fabric.slave_at = accessed.append

    accessed = []
    with ecc.connect("board", overlay=bitstream, completion=completion) as device:
        if moment == "idle":
            replace()
        else:
            monkeypatch.setattr(board.ecc_host, "sleep", replace)
        with pytest.raises(ecc.HardwareError, match=REPLACED):
            WORK["exchange"](device.private_key(CURVE, JUDGE.d))
    assert accessed == []


def test_a_record_that_is_only_rewritten_or_removed_is_no_replacement(board, bitstream):
    with ecc.connect("board", overlay=bitstream) as device:
        _, digest = board.ecc_host.downloaded
        for record in ((Path("a copy.bit"), digest), None):
            board.ecc_host.downloaded = record
            assert WORK["exchange"](device.private_key(CURVE, JUDGE.d))


def test_another_design_is_not_asked_for_a_block_in_flight(board, bitstream, other_design):
    def peers():
        yield JUDGE.point
        load_elsewhere(board, other_design)
        board.fabric.slave_at = accessed.append

    accessed = []
    with ecc.connect("board", overlay=bitstream) as device:
        supervisor_of(device).BLOCK_JOBS = 1
        with pytest.raises(ecc.HardwareError, match=REPLACED):
            device.private_key(CURVE, JUDGE.d).exchange_many(peers())
    assert accessed == []

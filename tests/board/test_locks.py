"""One user for each coprocessor."""

import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

import pynq_driver as ecc
from pynq_driver.engine.backends.board.locks import Locks
from tests.board.signing import check_signs

HOLDER = """
import pathlib, sys
from pynq_driver.engine.backends.board.locks import Locks
locks = Locks(pathlib.Path(sys.argv[1]))
locks.share_fabric()
locks.own_block(0x43C00000)
print("held", flush=True)
sys.stdin.read()
"""


@contextmanager
def another_process(directory):
    command = [sys.executable, "-c", HOLDER, str(directory)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"held\n"
        yield process
        process.kill()


def test_a_second_process_is_refused_until_the_first_dies(pynq, board, bitstream, make_bitstream):
    pynq.Overlay(str(bitstream))
    fabric = board.fabric
    with another_process(board.ecc_host.lock_directory) as holder:
        with pytest.raises(ecc.BackendUnavailable, match=f"in use by process {holder.pid}"):
            ecc.connect("board")
        with pytest.raises(ecc.BackendUnavailable, match="replace a coprocessor that is in use"):
            ecc.connect("board", overlay=make_bitstream("newer"))
    assert board.fabric is fabric
    with ecc.connect("board") as device:
        check_signs(device)


def test_two_blocks_of_one_design_have_a_lock_each(tmp_path):
    with closing(Locks(tmp_path)) as first, closing(Locks(tmp_path)) as second:
        for locks, address in ((first, 0x4000_0000), (second, 0x4008_0000)):
            locks.share_fabric()
            locks.own_block(address)
        with pytest.raises(ecc.BackendUnavailable, match="this process"):
            second.own_block(0x4000_0000)


def test_nobody_attaches_during_a_download(tmp_path):
    with closing(Locks(tmp_path)) as loader, closing(Locks(tmp_path)) as user:
        loader.own_fabric()
        with pytest.raises(ecc.BackendUnavailable, match="loading an overlay"):
            user.share_fabric()
        loader.share_fabric()
        user.share_fabric()

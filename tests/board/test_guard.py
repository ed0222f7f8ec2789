"""A killed owner's buffers stay allocated until the core has stopped, and are wiped."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

import pynq_driver as ecc
from hw.spec.registers import Command, Register
from pynq_driver.engine.backends.board import locks
from tests.board import owners, zocl

COMMAND, STATUS = Register.COMMAND // 4, Register.STATUS // 4


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


class Board:
    """The kernel's and the core's side."""

    def __init__(self, directory, cleanup):
        self.directory, self._cleanup = directory, cleanup
        self.registers = owners.registers(directory)

    def start(self, *words):
        self.owner = self._cleanup.enter_context(
            subprocess.Popen(
                [sys.executable, owners.__file__, *words],
                cwd=self.directory,
                env=os.environ | {"PYTHONPATH": str(Path(ecc.__file__).parents[1])},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
        )
        self._cleanup.callback(self.registers.fill, 0)
        assert self.owner.stdout.readline() == b"busy\n"

    def kill_the_owners_group(self):
        os.killpg(self.owner.pid, signal.SIGKILL)
        self.owner.wait()

    def signal_the_guard(self, number):
        os.kill(int((self.directory / "guard").read_text()), number)

    def allocated(self):
        return zocl.is_allocated(self.directory / "render")

    def memory(self):
        return (self.directory / "render").read_bytes()[zocl.SLOT_BYTES :]

    def stop_once_reset(self):
        wait_until(lambda: self.registers[COMMAND] == Command.RESET)
        assert self.allocated()
        self.registers[STATUS] = 0


@pytest.fixture
def board(tmp_path):
    with ExitStack() as cleanup:
        yield Board(tmp_path, cleanup)


def test_an_owner_that_is_killed_in_a_batch(virtual, board):
    board.start("in_a_batch")
    assert any(board.memory())
    board.kill_the_owners_group()
    assert board.allocated()
    board.stop_once_reset()
    wait_until(lambda: not board.allocated())
    assert not any(board.memory())


@pytest.mark.parametrize("step", ["nothing more", "kill the guard", "fork"])
def test_only_our_buffers_are_wiped_and_the_next_owner_waits_for_that(board, step):
    board.start("with_buffers", step)
    board.signal_the_guard(signal.SIGTERM)
    board.kill_the_owners_group()
    board.stop_once_reset()
    with closing(locks.Locks(board.directory / "run")) as next_owner:
        next_owner.guard_lock(owners.ADDRESS).close()
    assert board.memory().rstrip(b"\0") == b"k" * 8192


def test_nothing_is_loaded_under_a_guard_at_work(board, monkeypatch):
    board.start("with_buffers")
    board.signal_the_guard(signal.SIGSTOP)
    try:
        board.kill_the_owners_group()
        monkeypatch.setattr(locks, "_GUARD_SECONDS", 0)
        with (
            closing(locks.Locks(board.directory / "run")) as loader,
            pytest.raises(ecc.BackendUnavailable, match="guard"),
        ):
            loader.own_fabric()
    finally:
        board.signal_the_guard(signal.SIGCONT)


@pytest.mark.parametrize("step", ["close", "load another design"])
def test_a_core_that_is_no_longer_ours_is_not_touched(board, step):
    board.start("with_buffers", step)
    if step != "close":
        (board.directory / "global_pl_state_.json").write_text(json.dumps({"bitfile_hash": "new"}))
    board.kill_the_owners_group()
    wait_until(lambda: not board.allocated())
    assert board.registers[COMMAND] == 0


@pytest.mark.full
def test_a_core_that_never_stops_keeps_its_memory_but_not_the_lock(board):
    board.start("with_buffers")
    try:
        board.kill_the_owners_group()
        with closing(locks.Locks(board.directory / "run")) as loader:
            loader.own_fabric()
        assert board.allocated()
    finally:
        with suppress(ProcessLookupError):
            board.signal_the_guard(signal.SIGKILL)

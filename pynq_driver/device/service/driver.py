"""The driver of a core that is at the other end of a socket."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

from hw.spec.core import Core
from pynq_driver.device.service import wire
from pynq_driver.device.service.connection import Connection
from pynq_driver.device.service.programs import SentProgram, digest_of, pack_program
from pynq_driver.device.service.wire import ACCOUNT, COULD_SHARE, HEAD, NO_DIGEST, RUN, RUN_HEAD
from pynq_driver.engine.compiler.cache import compile_routine
from pynq_driver.engine.compiler.program import CompiledProgram
from pynq_driver.engine.supervisor import Block, Executable, Tally
from pynq_driver.engine.supervisor.estimate import block_cycles, window_cycles
from pynq_driver.engine.supervisor.jobs import pieces
from pynq_driver.engine.supervisor.port import time_out_cycles
from pynq_driver.engine.supervisor.routes import executable_of
from pynq_driver.errors import (
    CycleLimitReached,
    Error,
    HardwareError,
    InvalidArgument,
    InvalidProgram,
)

if TYPE_CHECKING:
    from pynq_driver.engine.compiler.link import Piece

_KEPT_PROGRAMS = 64


class _Packed(NamedTuple):
    """A program as it is sent."""

    digest: bytes
    data: bytes


_NO_PROGRAM = _Packed(NO_DIGEST, b"")


class _Forms:
    """A client's `own` program, and the `wide` one: the same routine compiled for all contexts.

    Single jobs of several clients can share a block only under the wide one.
    """

    def __init__(self, own: _Packed, wide: _Packed) -> None:
        self.own, self.wide = own, wide


class RemoteDriver:
    """Has the service run compiled programs. It has the methods of a `CoreDriver`."""

    name = "service"
    compile = staticmethod(executable_of)
    bus = None
    """A client cannot look inside the core."""
    unfinished = False
    """The service finishes or wipes whatever it begins."""

    def __init__(self, connection: Connection, core: Core) -> None:
        self._connection, self.core = connection, core
        self.clock_mhz = connection.service.clock_mhz
        self.lock = threading.RLock()
        self.in_flight: Block | None = None
        self.holds_secret = False
        self._forms_of = lru_cache(_KEPT_PROGRAMS)(partial(_forms_of, core))

    def run(self, executable: Executable, job: bytes, tally: Tally) -> bytes:
        """Run one job, and give its result."""
        if self.in_flight:
            self.collect()
        self._send(executable, job, 1, False)
        return self._results(executable, job, 1, False, tally)

    def start(self, executable: Executable, block: Block, capacity: int) -> None:
        """Start a block. One that is past the limits of a request is sent in parts."""
        self.collect()
        if executable.limit is None:
            contexts = executable.program.shape.contexts
            group = block_cycles(executable.program, self.core, contexts)
            most = self._connection.service.cycle_limit // (2 * group) * contexts
        else:
            most = self._connection.service.cycle_limit // executable.limit
        widest = max(executable.job_bytes, 4 * executable.result_words)
        most = max(1, min(most, wire.MOST_ITEMS, wire.MOST_PAYLOAD // widest))
        self._running = executable
        self._parts = [
            (jobs, len(jobs) // executable.job_bytes)
            for jobs in pieces(block.jobs, most * executable.job_bytes or 1)
        ] or [(b"", 1)]
        self._send(executable, *self._parts[0], True)
        self.in_flight = block

    def collect(self) -> None:
        """Wait for the block in flight, if any. Its results, or its failure, go to the block."""
        block, self.in_flight = self.in_flight, None
        if block is None:
            return
        results: list[bytes] = []
        try:
            for jobs, count in self._parts:
                if results:
                    self._send(self._running, jobs, count, True)
                results.append(self._results(self._running, jobs, count, True, block.tally))
            block.results = b"".join(results)
        except Error as error:
            block.error = error
        finally:
            self._parts = []

    def _send(self, executable: Executable, jobs: bytes, count: int, block: bool) -> None:
        connection = self._connection
        if not connection.idle:
            connection.make_ready()
        forms = self._forms_of(executable.program, executable.bits, _is_public(executable))
        expected, most = executable.cycles, connection.service.cycle_limit
        if (limit := executable.limit) is not None:
            limit *= count
            expected = min(expected, limit)
        else:
            if block:
                expected = block_cycles(executable.program, self.core, count)
            limit = max(expected, min(most, time_out_cycles(expected)))
        if limit > most:
            raise _too_long(limit, most)
        own, wide, programs = forms.own, forms.wide, b""
        if forms not in connection.sent_programs:
            programs = wire.pack_list([each.data for each in {own, wide} if each.data])
            connection.sent_programs.add(forms)
        head = RUN_HEAD.pack(
            own.digest, wide.digest, expected, limit, block, executable.needs_wipe, len(jobs)
        )
        length = 1 + RUN_HEAD.size + len(jobs) + len(programs)
        connection.send(b"".join((HEAD.pack(length, RUN), head, jobs, programs)))

    def _results(
        self, executable: Executable, jobs: bytes, count: int, block: bool, tally: Tally
    ) -> bytes:
        connection = self._connection
        try:
            if (reply := connection.receive()) is None:
                connection.sent_programs.clear()
                self._send(executable, jobs, count, block)
                reply = connection.receive()
        except CycleLimitReached:
            if executable.limit is None:
                raise HardwareError("the service's coprocessor timed out") from None
            raise
        if reply is None or len(reply) != ACCOUNT.size + 4 * count * executable.result_words:
            raise connection.garbled()
        if wire.add_account(tally, reply) & COULD_SHARE:
            self._offer_to_share(executable)
        return reply[ACCOUNT.size :]

    def _offer_to_share(self, executable: Executable) -> None:
        """Send a wide program from now on. A client that has the service to itself needs none."""
        forms = self._forms_of(executable.program, executable.bits, _is_public(executable))
        if executable.routine and executable.inputs:
            forms.wide = forms.own
            with suppress(InvalidProgram):
                wide = compile_routine(executable.routine, self.core, self.core.contexts)
                forms.wide = _packed(self.core, wide, executable.bits, _is_public(executable))
            self._connection.sent_programs.discard(forms)

    def run_pieces(self, first: Piece, rest: Iterable[Piece], job: bytes, tally: Tally) -> bytes:
        """Run one job whose program comes in pieces. They share registers, and so one request."""
        self.collect()
        parts, size, cycles = [job], 0, 0
        most = self._connection.service.cycle_limit
        for piece in (first, *rest):
            shape = piece.program.shape
            sent = SentProgram(piece.program, 32 * shape.words, piece.cycles, False)
            parts.append(pack_program(sent))
            size, cycles = size + len(parts[-1]) + 8, cycles + piece.cycles
            if cycles > most:
                raise _too_long(cycles, most)
            if len(parts) > wire.MOST_ITEMS or size + len(job) + 16 > wire.MOST_BYTES:
                raise InvalidArgument(
                    f"the service takes a program of at most {wire.MOST_BYTES >> 20} MiB, in "
                    f"at most {wire.MOST_ITEMS - 1} pieces: use a shorter scalar, or a device of "
                    "your own"
                )
        reply = self._connection.ask(wire.frame(wire.PIECES, wire.pack_list(parts)))
        if len(reply) < ACCOUNT.size + 4:
            raise self._connection.garbled()
        wire.add_account(tally, reply)
        return reply[ACCOUNT.size :]

    def reload(self, tally: Tally) -> None:
        """Have the service reset the core, and load every program anew."""
        self.collect()
        if self._connection.idle:
            wire.add_account(tally, self._connection.ask(wire.frame(wire.RESET)))

    def check_clock(self) -> None:
        """Do nothing, as the service names a raised clock when it reports a fault."""

    def give_up(self, tally: Tally) -> None:
        """Abandon the running block, if it belongs to this tally's call."""
        if self.in_flight and self.in_flight.tally is tally:
            self.close()

    def clean_up(self) -> None:
        """Have the service wipe a secret that a call has left in the registers."""
        if self.holds_secret:
            self.collect()
            with suppress(HardwareError):
                if self._connection.idle:
                    self._connection.ask(wire.frame(wire.WIPE))
            self.holds_secret = False

    def after_fork(self, in_use: bool) -> None:
        """Fail the child's copy of a running block, whose nonces are the parent's."""
        if self.in_flight:
            self.in_flight.error = HardwareError("a block was left to the parent of this process")
        self.close()

    def close(self) -> None:
        """Disconnect. The service then wipes what this client left in the core."""
        self.in_flight, self._parts = None, []
        self._connection.drop()


def _forms_of(core: Core, program: CompiledProgram, bits: int, public: bool) -> _Forms:
    own = _packed(core, program, bits, public)
    is_wide = public and program.shape.inputs and program.shape.contexts == core.contexts
    return _Forms(own, own if is_wide else _NO_PROGRAM)


def _packed(core: Core, program: CompiledProgram, bits: int, public: bool) -> _Packed:
    cycles = window_cycles(program, core, program.shape.contexts) if public else 0
    data = pack_program(SentProgram(program, bits, cycles, public))
    return _Packed(digest_of(data), data)


def _is_public(executable: Executable) -> bool:
    """Whether it is one of the package's routines, which hold nothing but a curve's constants."""
    return bool(executable.routine and executable.routine.identity)


def _too_long(cycles: int, most: int) -> InvalidArgument:
    return InvalidArgument(
        f"the service gives a job at most {most:,} cycles, and this one asks for {cycles:,}: "
        "lower its cycle limit, or raise the service's with --cycle-limit"
    )

"""Clients' own jobs, each run alone or, for a built-in routine, in a block with others'."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.device.service import wire
from pynq_driver.device.service.programs import SentProgram, digest_of, unpack_program
from pynq_driver.device.service.wire import DONE, MOST_ITEMS, RUN_HEAD, Malformed
from pynq_driver.engine.compiler.link import Piece
from pynq_driver.engine.supervisor import Executable, Supervisor, Tally
from pynq_driver.engine.supervisor.jobs import check_one_job, count_jobs
from pynq_driver.engine.supervisor.port import time_out_cycles
from pynq_driver.engine.supervisor.sharing import Share, run_merged
from pynq_driver.errors import CycleLimitReached, Error, HardwareError, InvalidArgument
from pynq_driver.server.clients import Order
from pynq_driver.server.health import Health
from pynq_driver.server.tenancy import Tenancy

KEPT_PROGRAMS = 64
"""For all clients together. One that has been forgotten is sent again."""
_CORRUPT, _CORRUPT_OR_BAD_POINT = int(Fault.CORRUPT), int(Fault.CORRUPT | Fault.BAD_POINT)


class _Program:
    def __init__(self, sent: SentProgram) -> None:
        self.sent = sent
        self.executable = Executable(sent.program, 0, bits=sent.bits)


class _Run(NamedTuple):
    """A RUN request, checked."""

    client: object
    program: _Program
    wide: _Program | None
    """The same routine compiled for all contexts, if the client offers to share a block."""
    jobs: bytes
    number: int
    expected: int
    limit: int
    """Both are in cycles."""
    as_block: bool
    wipe: bool


class Jobs:
    """Keeps clients' programs by their digests, and runs their requests."""

    def __init__(
        self, supervisor: Supervisor, tenancy: Tenancy, health: Health, cycle_limit: int
    ) -> None:
        self._health = health
        self._supervisor, self._tenancy, self._cycle_limit = supervisor, tenancy, cycle_limit
        self._programs: OrderedDict[bytes, _Program] = OrderedDict()

    def order_run(self, client: object, known: set[bytes], body: bytes) -> bytes | Order:
        """Check a RUN. A client can name only the programs in `known`, which it has sent itself."""
        digest, wide_digest, expected, limit, as_block, wipe, size = wire.unpack_head(
            RUN_HEAD, body
        )
        jobs = body[RUN_HEAD.size : (end := RUN_HEAD.size + size)]
        if not expected <= limit <= self._cycle_limit:
            raise self._too_long()
        if len(body) != end:
            self._keep(wire.unpack_list(body, end, 2), known)
        programs = self._programs
        if digest not in known or (program := programs.get(digest)) is None:
            return wire.frame(wire.UNKNOWN_PROGRAM)
        programs.move_to_end(digest)
        executable = program.executable
        if as_block:
            number = count_jobs(executable, jobs)
            if number > MOST_ITEMS or 4 * number * executable.result_words > wire.MOST_PAYLOAD:
                raise InvalidArgument(f"a request has at most {MOST_ITEMS} jobs")
        elif size != executable.job_bytes or executable.has_spare_bits:
            number = check_one_job(executable, jobs)
        else:
            number = 1
        wide = programs.get(wide_digest) if wide_digest in known else None
        if wide:
            if not (wide.sent.public and size and size == number * wide.executable.job_bytes):
                raise Malformed("the program for sharing is not public, or takes other jobs")
            programs.move_to_end(wide_digest)
        run = _Run(client, program, wide, jobs, number, expected, limit, as_block, wipe)
        return Order(program, self._serve, run, bytes, limit / self._cycle_limit)

    def _keep(self, packed: list[bytes], known: set[bytes]) -> None:
        known.intersection_update(self._programs)
        for data in packed:
            if (digest := digest_of(data)) not in self._programs:
                self._programs[digest] = _Program(self._unpacked(data))
            self._programs.move_to_end(digest)
            known.add(digest)
            while len(self._programs) > KEPT_PROGRAMS:
                self._programs.popitem(last=False)

    def _unpacked(self, data: bytes) -> SentProgram:
        if (core := self._supervisor.core) is None:
            raise InvalidArgument("instructions need a core, and this service has none")
        return unpack_program(data, core)

    def _serve(self, runs: Sequence[_Run]) -> Iterator[bytes]:
        """Serve the requests for one program, in order."""
        if len(runs) == 1:
            yield self._run_alone(runs[0], 0)
            return
        by_wide_program: dict[_Program, list[_Run]] = {}
        for run in runs:
            if run.wide and _in_range(run.wide, run):
                by_wide_program.setdefault(run.wide, []).append(run)
        shared: dict[object, bytes] = {}
        for wide, sharing in by_wide_program.items():
            groups = self._cycle_limit // max(1, 2 * wide.sent.cycles)
            most = min(MOST_ITEMS, groups * wide.sent.program.shape.contexts)
            merged = run_merged(
                sharing, [run.number for run in sharing], most, partial(self._run_together, wide)
            )
            for run, (results, tally) in zip(sharing, merged, strict=True):
                if results:
                    shared[run.client] = self._reply(run, results, tally)
        for run in runs:
            could_share = run.program.sent.public and not run.wide
            yield shared.get(run.client) or self._run_alone(run, wire.COULD_SHARE * could_share)

    def _run_alone(self, run: _Run, flags: int) -> bytes:
        executable = run.program.executable
        executable.cycles, executable.limit = run.expected, -(-run.limit // run.number)
        executable.needs_wipe = run.wipe and bool(executable.program.shape.secret)
        try:
            self._tenancy.admit(run.client, run.program.sent)
            with self._supervisor.call(hold=False) as tally:
                run_jobs = self._run_block if run.as_block else self._supervisor.run_job
                results = run_jobs(executable, run.jobs, tally)
        except Exception as error:
            return self._failure(error, run.program.sent.public)
        return self._reply(run, results, tally, flags)

    def _reply(self, run: _Run, results: bytes, tally: Tally, flags: int = 0) -> bytes:
        self._health.jobs += run.number
        # A user's program gives the fault bits meanings of its own.
        if run.program.sent.public:
            for status in {*results[:: len(results) // run.number]}:
                if status & _CORRUPT_OR_BAD_POINT == _CORRUPT:
                    self._health.note_fault("a result failed the core's check")
        return wire.frame(DONE, wire.pack_account(tally, flags) + results)

    def _run_together(self, wide: _Program, runs: Sequence[_Run]) -> Share:
        """Run several requests as one block. With no results, each is then run alone."""
        executable, total = wide.executable, sum(run.number for run in runs)
        executable.cycles = -(-total // wide.sent.program.shape.contexts) * wide.sent.cycles
        executable.limit = min(time_out_cycles(executable.cycles), self._cycle_limit) // total
        if len(runs) > 1:
            # After a failure each runs alone, so that only its cause has the error.
            with suppress(Exception), self._supervisor.call(hold=False) as tally:
                self._tenancy.admit(object(), wide.sent)
                return self._run_block(
                    executable, b"".join([run.jobs for run in runs]), tally
                ), tally
        return b"", Tally()

    def _run_block(self, executable: Executable, jobs: bytes, tally: Tally) -> bytes:
        return self._supervisor.finish_block(self._supervisor.start_block(executable, jobs, tally))

    def order_pieces(self, client: object, body: bytes) -> Order:
        """Check a PIECES: one job, and the programs that it runs through without a break."""
        parts = wire.unpack_list(body, most=MOST_ITEMS)
        if len(parts) < 2:
            raise Malformed("the frame lacks a job and its pieces")
        return Order(object(), self._serve_pieces, (client, parts[0], parts[1:]))

    def _serve_pieces(self, details: Sequence[Any]) -> list[bytes]:
        ((client, job, packed),) = details
        driver = self._supervisor.coprocessor
        try:
            # A piece's instructions can reveal its scalar, so none counts as public.
            programs = [self._unpacked(data)._replace(public=False) for data in packed]
            if sum(sent.cycles for sent in programs) > self._cycle_limit:
                raise self._too_long()
            for sent in programs:
                if sent.program.shape.inputs:
                    check_one_job(_Program(sent).executable, job)
            for sent in programs:
                self._tenancy.admit(client, sent)
            first, *rest = (Piece(sent.program, sent.cycles) for sent in programs)
            assert driver
            with self._supervisor.call() as tally:
                result = driver.run_pieces(first, self._until_the_limit(rest, tally), job, tally)
        except Exception as error:
            return [self._failure(error)]
        self._health.jobs += 1
        return [wire.frame(DONE, wire.pack_account(tally) + result)]

    def _until_the_limit(self, pieces: list[Piece], tally: Tally) -> Iterator[Piece]:
        """Stop at the cycle limit: many pieces could each stay just within its own time-out."""
        for piece in pieces:
            if tally.cycles > self._cycle_limit:
                raise self._too_long()
            yield piece

    def order_reset(self) -> Order:
        """Take a RESET. One serves all who ask for it in a round."""
        return Order(self, self._serve_resets, None)

    def _serve_resets(self, details: Sequence[None]) -> list[bytes]:
        tally = Tally()
        try:
            self._tenancy.hand_to(None)
            self._supervisor.reload(tally)
        except Error as error:
            return [self._failure(error, is_fault=True)] * len(details)
        return [wire.frame(DONE, wire.pack_account(tally))] * len(details)

    def _too_long(self) -> InvalidArgument:
        return InvalidArgument(f"a request has at most {self._cycle_limit:,} cycles")

    def _failure(self, error: Exception, is_fault: bool = False) -> bytes:
        """Make the reply for a run that failed, after which the driver has reset the core.

        `is_fault` says that no user's program can have been the cause. On an invalid one, a
        simulation may raise anything.
        """
        if is_fault and isinstance(error, HardwareError | CycleLimitReached):
            self._health.note_fault(str(error))
        if isinstance(error, HardwareError) and self._supervisor.coprocessor:
            try:
                self._supervisor.coprocessor.check_clock()
            except HardwareError as cause:
                error = cause
        if not isinstance(error, Error):
            error = HardwareError(f"the program stopped the core with a {type(error).__name__}")
        return wire.failure(error)


def _in_range(wide: _Program, run: _Run) -> bool:
    """Whether the jobs are in range. One that is not could spoil a shared inversion."""
    try:
        return count_jobs(wide.executable, run.jobs) == run.number
    except InvalidArgument:
        return False

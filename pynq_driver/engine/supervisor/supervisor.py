"""Runs every job: it takes the core for it, finds its route, and recovers from a fault."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from threading import get_ident
from typing import TYPE_CHECKING, Any, TypeVar, cast

from hw.spec.core import Core
from overlay.forks import watch_forks
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor.account import BusCost, Rates, Tally, host_clock
from pynq_driver.engine.supervisor.core_driver import CoreDriver
from pynq_driver.engine.supervisor.jobs import (
    Block,
    Executable,
    Outcome,
    Work,
    check_one_job,
    count_jobs,
    pack_job,
    pack_values,
    pieces,
    unpack_result,
)
from pynq_driver.engine.supervisor.routes import Routes, evaluate_jobs, executable_of, warn
from pynq_driver.engine.supervisor.safe_context import SafeContext
from pynq_driver.engine.supervisor.sharing import Share, WaitingJobs
from pynq_driver.errors import HardwareError, InvalidArgument

if TYPE_CHECKING:
    from pynq_driver.engine.compiler.link import Piece
    from pynq_driver.engine.supervisor.run import Run

_Result = TypeVar("_Result")


class Supervisor:
    """Runs jobs on a coprocessor or, without one, on the host. Threads may share it.

    If it `falls_back`, the host also takes what the core cannot run, and redoes work after a fault.
    """

    BLOCK_JOBS = 768
    """The most jobs in a block. It is a multiple of the core's contexts, so that none idles."""

    def __init__(
        self,
        coprocessor: CoreDriver | None = None,
        *,
        falls_back: bool = False,
        allow_variable_time: bool = True,
    ) -> None:
        self.falls_back = falls_back
        self.fallbacks = 0
        """The calls that ran in software, if it falls back."""
        self.swaps = 0
        """How often the core has been swapped. What was prepared for an earlier one is stale."""
        self.routes = Routes(falls_back, allow_variable_time)
        self._lock = coprocessor.lock if coprocessor else threading.RLock()
        self._holder: int | None = None
        """The thread that holds the core."""
        self._tallies: dict[int, Tally] = {}
        """For each thread that is in a call, that call's tally."""
        self._waiting = WaitingJobs()
        self._closed = False
        self._last: Tally | None = None
        self._last_run_is_read = False
        self._attach(coprocessor, BusCost())
        watch_forks(self)

    def _attach(self, coprocessor: CoreDriver | None, bus_cost: BusCost) -> None:
        self.coprocessor = coprocessor
        self.core: Core | None = coprocessor.core if coprocessor else None
        self.backend = coprocessor.name if coprocessor else "software"
        self.clock_mhz = coprocessor.clock_mhz if coprocessor else None
        self.rates = Rates(self.backend, self.clock_mhz, bus_cost)
        # On a Zynq-7000, reading the host's clock is a system call, dearer than most transfers.
        self._clock_is_cheap = self.backend != "board"
        self.routes.change_core(self.core, coprocessor.compile if coprocessor else executable_of)

    @property
    def last_run(self) -> Run | None:
        """The cost of the last call that computed anything, in any thread."""
        from pynq_driver.engine.supervisor.run import run_from

        self._last_run_is_read = True
        if (tally := self._last) is None:
            return None
        tally.run = tally.run or run_from(tally)
        return tally.run

    @property
    def tally(self) -> Tally:
        """The tally of this thread's call or, outside one, of the last call."""
        return self._tallies.get(get_ident()) or self._last or Tally()

    # Calls

    def call(self, hold: bool = True) -> AbstractContextManager[Tally]:
        """Count the jobs of a `with` block as one call, whose cost becomes `last_run`.

        Inside another call of this thread, it is a part of that one. With `hold`, the block has the
        core to itself. Without, each job takes the core, and other threads' jobs run in between.
        """
        if self._closed:
            raise HardwareError("the device is closed")
        if self._holder == (thread := get_ident()) and thread in self._tallies:
            return nullcontext(self._tallies[thread])
        return SafeContext(self._call(hold))

    def _call(self, hold: bool) -> Generator[Tally, None, None]:
        thread = get_ident()
        opens, takes = thread not in self._tallies, hold and self._holder != thread

        def leave() -> None:
            try:
                if takes:
                    self._release_core(thread)
            finally:
                if opens:
                    self._close_tally(thread)

        try:
            try:
                tally = self._tallies.setdefault(thread, Tally())
                if opens and (hold or self._clock_is_cheap or self._last_run_is_read):
                    tally.timed, tally.began = hold or self._clock_is_cheap, host_clock()
                if takes:
                    self._lock.acquire()
                    self._holder = thread
                yield tally
            except GeneratorExit:  # The `with` block has ended, with or without an error.
                leave()
        except BaseException:
            leave()
            raise

    def call_with(self, work: Callable[[Any, Tally], _Result], item: Any) -> _Result:
        """Give `work(item, tally)` inside `call(hold=False)`, without a `with` block.

        On a board, that block would add a sixth to the cost of a key's single call.
        """
        if self._closed:
            raise HardwareError("the device is closed")
        if (thread := get_ident()) in self._tallies:
            return work(item, self._tallies[thread])
        try:
            tally = self._tallies[thread] = Tally()
            if self._clock_is_cheap or self._last_run_is_read:
                tally.timed, tally.began = self._clock_is_cheap, host_clock()
            result = work(item, tally)
            self._close_tally(thread)
            return result
        except BaseException:
            self._close_tally(thread)
            raise

    def _with_core(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        """Give `work(*arguments)`, and hold the core for just that long."""
        if self._holder == (thread := get_ident()):
            return work(*arguments)
        try:
            self._lock.acquire()
            self._holder = thread
            result = work(*arguments)
            self._release_core(thread)
            return result
        except BaseException:
            self._release_core(thread)
            raise

    def _close_tally(self, thread: int) -> None:
        """End this thread's call. Must be idempotent: it is repeated after Ctrl-C."""
        if (tally := self._tallies.get(thread)) is None:
            return
        driver = self.coprocessor
        if driver and (block := driver.in_flight) and block.tally is tally:
            self._with_core(driver.give_up, tally)
        del self._tallies[thread]
        if tally.cycles or tally.used_software or tally.bus_calls:
            if tally.began:
                tally.ended = host_clock()
            tally.rates, self._last = self.rates, tally
            if tally.used_software and self.falls_back:
                self.fallbacks += 1

    def _release_core(self, thread: int) -> None:
        """Wipe what is left in the core, and free it. Must be idempotent, as `_close_tally`."""
        try:
            if self._holder == thread:
                try:
                    driver = self.coprocessor
                    if driver and (driver.holds_secret or driver.unfinished) and not self._closed:
                        driver.clean_up()
                finally:
                    self._holder = None
        finally:
            try:  # noqa: SIM105 (`suppress` would add 3% to a single call on a board)
                self._lock.release()
            except RuntimeError:
                pass  # It is released already, or Ctrl-C came while this thread waited for it.

    def end_batch(self) -> None:
        """Learn that a batch has no more blocks. Only a client of the service needs to know."""

    # Jobs

    def run_job(self, work: Work, job: bytes, tally: Tally) -> bytes:
        """Run one job, and give its result. If the core is busy, the job may join others."""
        if (self._holder or self._waiting.queues) and (share := self._run_with_others(work, job)):
            tally.add(share[1])
            return share[0]
        return self._with_core(self._run_now, work, job, tally)

    def _run_now(self, work: Work, job: bytes, tally: Tally) -> bytes:
        route = self.routes.find(work)
        if route is None or tally.redoing:
            return evaluate_jobs(work, job, check_one_job(work, job), tally)
        if not isinstance(route, Executable):
            return route(self, cast(Routine, work), job)
        if len(job) != route.job_bytes or route.has_spare_bits:
            check_one_job(work, job)
        driver: Any = self.coprocessor
        if route.needs_wipe:
            tally.gave_secret = True
        elif tally.gave_secret:
            # What a call computes from a secret result must not outlast the call either.
            driver.holds_secret = True
        if route.routine and (parts := route.routine.in_fabric):
            tally.in_fabric = tally.in_fabric | parts if tally.in_fabric else parts
        return driver.run(route, job, tally)

    def _run_with_others(self, work: Work, job: bytes) -> Share | None:
        """Run a job in a block with those of other threads. None if it must run alone."""
        core = self.core
        if self._holder == get_ident() or not (core and core.contexts > 1 and job):
            return None
        if not (isinstance(work, Routine) and isinstance(self.routes.find(work), Executable)):
            return None
        check_one_job(work, job)

        def run(jobs: Sequence[bytes]) -> Share:
            cost = Tally()
            if len(jobs) == 1:
                return self.run_job(work, jobs[0], cost), cost
            try:
                # One program serves blocks of every size, and so stays resident.
                block = self.start_block(work, b"".join(jobs), cost, core.contexts)
                return self.finish_block(block), cost
            finally:
                cast(CoreDriver, self.coprocessor).give_up(cost)

        return self._waiting.run(work, job, self.BLOCK_JOBS, self.call, run)

    def start_block(
        self, work: Work, jobs: bytes, tally: Tally, contexts: int | None = None
    ) -> Block:
        """Start a block of jobs inside a `call`, and return while the core runs it."""
        block = Block(work, jobs, count_jobs(work, jobs), tally)
        tally.timed |= self._last_run_is_read
        self._with_core(self._start_now, block, contexts or block.count)
        return block

    def _start_now(self, block: Block, contexts: int) -> None:
        work, jobs, tally = block.work, block.jobs, block.tally
        route = self.routes.find(work, min(contexts, self.core.contexts) if self.core else 1)
        if self.coprocessor is None or route is None or tally.redoing:
            block.results = evaluate_jobs(work, jobs, block.count, tally)
        elif isinstance(route, Executable):
            if route.routine:
                tally.in_fabric |= route.routine.in_fabric
            self.coprocessor.start(route, block, self.BLOCK_JOBS)
        else:
            each = pieces(jobs, len(jobs) // block.count)
            block.results = b"".join([self._run_now(work, job, tally) for job in each])

    def finish_block(self, block: Block) -> bytes:
        """Wait for a block, and give its jobs' results."""
        while block.results is None:
            self._with_core(self._collect, block)
        return block.results

    def _collect(self, block: Block) -> None:
        if self.coprocessor and self.coprocessor.in_flight is block:
            self.coprocessor.collect()
        if block.error:
            raise block.error
        if block.results is None:
            # Another call was interrupted, and reset the core before this block ended.
            self._start_now(block, block.count)

    def run(self, work: Work, *inputs: int) -> Outcome:
        """`run_job` on integers, as a call of its own or within the present one."""
        job = pack_job(work, inputs)
        with self.call() as tally:
            return unpack_result(self.run_job(work, job, tally), work.words)

    def run_block(self, work: Work, jobs: bytes) -> bytes:
        """Start a block and wait for it, as a call of its own or within the present one."""
        with self.call(hold=False) as tally:
            return self.finish_block(self.start_block(work, jobs, tally))

    def run_pieces(self, pieces: Iterable[Piece], inputs: Sequence[int]) -> Outcome:
        """Run one job whose program is made piece by piece, each while the one before it runs."""
        with self.call() as tally:
            assert self.coprocessor
            first = next(pieces := iter(pieces))
            words = first.program.shape.words
            result = self.coprocessor.run_pieces(first, pieces, pack_values(inputs, words), tally)
            return unpack_result(result, words)

    def on_host(self, routine: Routine, tally: Tally) -> bool:
        """Whether this call's jobs of a routine would be computed on the host."""
        return tally.redoing or self.routes.find(routine) is None

    # Faults

    def guarded(self, work: Callable[[], _Result]) -> _Result:
        """Run `work` in a `call`. It must be idempotent: `after_fault` may repeat it."""
        with self.call() as tally:
            try:
                return work()
            except HardwareError as fault:
                return self.after_fault(fault, work, tally)

    def after_fault(
        self, fault: HardwareError, redo: Callable[[], _Result], tally: Tally
    ) -> _Result:
        """Reset the core. Then `redo` the work on the host if it falls back, or raise the fault."""
        with self.call():
            if self.coprocessor is None or tally.redoing:
                raise fault
            with suppress(HardwareError):
                self.reload(tally)
            try:
                self.coprocessor.check_clock()
            except HardwareError as cause:
                fault = cause
            if not self.falls_back:
                raise fault
            if str(fault) not in (tally.fault, self._last and self._last.fault):
                warn(f"pynq-ecc is redoing a job in software after a fault: {fault}")
            try:
                tally.fault, tally.redoing = str(fault), True
                return redo()
            finally:
                tally.redoing = False

    def reload(self, tally: Tally | None = None) -> None:
        """Reset the core, so that no damage to a resident program or table reaches the next job."""
        with self.call():
            if self.coprocessor and not (tally and tally.redoing):
                self.coprocessor.reload(tally or Tally())

    # Swapping, closing and forking

    def swap(self, *openers: Callable[[threading.RLock], CoreDriver]) -> None:
        """Go on with the coprocessor that the first opener gives.

        If that fails, its error is raised once the second has brought the present one back.
        """
        if get_ident() in self._tallies:
            raise InvalidArgument("the core cannot be swapped from inside a batch")
        with self.call():
            if self.coprocessor is None:
                return
            self.coprocessor.collect()
            # A board's fabric can be loaded only once nothing holds it.
            self.coprocessor.close()
            wanted, present = openers
            self.swaps += 1
            try:
                self._attach(wanted(self._lock), self.rates.bus_cost)
            except BaseException:
                self._closed = True
                with suppress(Exception):
                    self._attach(present(self._lock), self.rates.bus_cost)
                    self._closed = False
                raise

    def close(self) -> None:
        """Give the coprocessor back. Closing again finishes a close that was interrupted."""
        with SafeContext(self._call(hold=True)):
            self._closed = True
            self.routes.close()
            if self.coprocessor:
                self.coprocessor.close()

    def after_fork(self) -> None:
        """In the child of a fork, free the core if one of the parent's other threads held it."""
        if free := self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._lock, self._holder = threading.RLock(), None
        self._waiting, thread = WaitingJobs(), get_ident()
        self._tallies = {each: tally for each, tally in self._tallies.items() if each == thread}
        if self.coprocessor:
            self.coprocessor.lock = self._lock
            self.coprocessor.after_fork(in_use=not free)

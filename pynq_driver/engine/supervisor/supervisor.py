"""The way in for every job: who holds the device, where a job runs, and what a fault leads to."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from hw.spec.core import Core
from overlay.forks import watch_forks
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor.account import BusCost, Rates, Tally, host_clock
from pynq_driver.engine.supervisor.core_driver import CoreDriver
from pynq_driver.engine.supervisor.jobs import (
    Block,
    Outcome,
    Work,
    check_one_job,
    count_jobs,
    pack_job,
    pack_values,
    unpack_result,
)
from pynq_driver.engine.supervisor.routes import Routes, evaluate_jobs, warn
from pynq_driver.engine.supervisor.safe_context import SafeContext
from pynq_driver.engine.supervisor.sharing import Sharing
from pynq_driver.errors import HardwareError, InvalidArgument

if TYPE_CHECKING:
    from pynq_driver.engine.compiler.link import Piece
    from pynq_driver.engine.supervisor.run import Run

_Result = TypeVar("_Result")


class Supervisor:
    """Runs jobs on a coprocessor or, without one, on the host. Threads may share it.

    If it `falls_back`, the host also takes what the core cannot run, and redoes work after a fault.

    Each call has a tally. `call` holds the device and makes one. A caller that would rather hold
    the device only while its jobs run takes a tally from `begin`, and hands it to `end`.
    """

    BLOCK_JOBS = 768
    """The most that the core takes unattended. A multiple of its contexts wastes none."""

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
        self.tally = Tally()
        """That of the last `call`, which may still be going on."""
        self.routes = Routes(falls_back, allow_variable_time)
        self._lock: Any = coprocessor.lock if coprocessor else threading.RLock()
        self._busy = self._closed = self._watched = False
        self._last: Tally | None = None
        self._sharing = Sharing()
        self._batches: dict[int, Tally] = {}
        """By thread. Whatever a batch or its source does in that thread joins its account."""
        self._attach(coprocessor, BusCost())
        watch_forks(self)

    def _attach(self, coprocessor: CoreDriver | None, bus_cost: BusCost) -> None:
        self.coprocessor = coprocessor
        self.core: Core | None = coprocessor.core if coprocessor else None
        self.backend = coprocessor.name if coprocessor else "software"
        self.clock_mhz = coprocessor.clock_mhz if coprocessor else None
        self.rates = Rates(self.backend, self.clock_mhz, bus_cost)
        # On a Zynq-7000 it is a system call, which costs more than most transfers.
        self._clock_is_cheap = self.backend != "board"
        self.routes.change_core(self.core)

    @property
    def last_run(self) -> Run | None:
        """The cost of the last call that ended, in any thread."""
        from pynq_driver.engine.supervisor.run import run_from

        self._watched = True
        if (tally := self._last) is None:
            return None
        tally.run = tally.run or run_from(tally)
        return tally.run

    # Calls

    def begin(self) -> Tally:
        """Open the account of a call that holds nothing yet. Inside another, give that one's."""
        if self._closed:
            raise HardwareError("the device is closed")
        if self._lock._is_owned():
            return self.tally
        if self._batches and (tally := self._batches.get(threading.get_ident())):
            return tally
        tally = Tally()
        if self._clock_is_cheap:
            tally.timed = True
        if self._clock_is_cheap or self._watched:
            tally.began = host_clock()
        return tally

    def end(self, tally: Tally) -> None:
        """Close the account that `begin` gave, and make it `last_run`."""
        if not (self._lock._is_owned() or (self._batches and self.in_call())):
            if tally.began:
                tally.ended = host_clock()
            tally.rates = self.rates
            self._last = tally
            if tally.used_software and self.falls_back:
                self.fallbacks += 1

    def in_call(self) -> bool:
        """Whether this thread is inside a `call` or a `batch`."""
        return self._lock._is_owned() or threading.get_ident() in self._batches

    def call(self, tally: Tally | None = None) -> AbstractContextManager[Tally]:
        """Hold the device: for a call of its own, or for a part of the call that has `tally`."""
        if self._lock._is_owned():
            return nullcontext(self.begin())
        return SafeContext(self._called(tally))

    def _called(self, tally: Tally | None) -> Generator[Tally, None, None]:
        own = None
        try:
            with self._hold():
                self.begin()  # refuses a closed device
                if (tally := tally or self._batches.get(threading.get_ident())) is None:
                    tally = own = Tally()
                    own.timed, own.began = True, host_clock()
                self.tally = tally
                yield tally
        finally:
            if own:
                self.end(own)

    def batch(self) -> AbstractContextManager[Tally]:
        """Open a call that starts blocks, and holds the device only to start and finish each."""
        return SafeContext(self._batched())

    def _batched(self) -> Generator[Tally, None, None]:
        tally, thread = self.begin(), threading.get_ident()
        outermost = thread not in self._batches
        tally.timed |= self._watched
        try:
            self._batches.setdefault(thread, tally)
            yield tally
        finally:
            if outermost:
                self._batches.pop(thread, None)
            running = self.coprocessor and self.coprocessor.in_flight
            if running and running.tally is tally:
                with self._hold():
                    assert self.coprocessor
                    self.coprocessor.give_up(tally)
            self.end(tally)

    def _hold(self) -> AbstractContextManager[None]:
        return nullcontext() if self._lock._is_owned() else SafeContext(self._held())

    def _held(self) -> Generator[None, None, None]:
        with SafeContext(self._locked()):
            try:
                self._busy = True
                yield
            finally:
                if self.coprocessor and not self._closed:
                    self.coprocessor.clean_up()
                self._busy = False

    def _locked(self) -> Generator[None, None, None]:
        try:
            with self._lock:
                yield
        finally:
            self._let_go()

    def _let_go(self) -> None:
        """Under a debugger or a profiler, an interrupt can come just before `with` releases."""
        if self._lock._is_owned():
            self._lock.release()

    # Jobs

    def run_job(self, work: Work, job: bytes, tally: Tally) -> bytes:
        """Run one job, and give its result. If the core is busy, the job may join others."""
        lock = self._lock
        nested = lock._is_owned()
        must_wait = not nested and (self._busy or self._sharing.parties)
        if must_wait and (result := self._run_shared(work, job, tally)):
            return result
        # This is `_hold`, without the generators that would cost a tenth of a signature.
        try:
            with lock:
                self._busy = True
                executable = self.routes.single.get(work) or self.routes.find(work)
                if executable is None or tally.redoing:
                    result = evaluate_jobs(work, job, check_one_job(work, job), tally)
                else:
                    if len(job) != executable.job_bytes or executable.has_spare_bits:
                        check_one_job(work, job)
                    driver: Any = self.coprocessor
                    if nested:
                        # What a call computes from a secret result must not outlast it either.
                        driver.holds_secret |= tally.gave_secret and not executable.needs_wipe
                        tally.gave_secret |= executable.needs_wipe
                    result = driver.run(executable, job, tally)
                self._busy = nested
                return result
        except BaseException:
            if not nested:
                self._let_go()
                with self._hold():
                    pass  # Leaving it finishes a clean-up that was interrupted.
            raise

    def _run_shared(self, work: Work, job: bytes, tally: Tally) -> bytes | None:
        core = self.core
        if not (core and core.contexts > 1 and job and work in self.routes.single):
            return None
        check_one_job(work, job)

        def run_all(jobs: list[bytes]) -> bytes:
            if len(jobs) == 1:
                return self.run_job(work, job, tally)
            # One program serves parties of every size, and so stays resident.
            return self.finish_block(self.start_block(work, b"".join(jobs), tally, core.contexts))

        turn = partial(self.call, tally)
        return self._sharing.run(work, job, tally, self.BLOCK_JOBS, turn, run_all)

    def start_block(
        self, work: Work, jobs: bytes, tally: Tally, contexts: int | None = None
    ) -> Block:
        """Set the core to work on some jobs, and return while it runs. Use it in a `batch`."""
        block = Block(work, jobs, count_jobs(work, jobs), tally)
        with self.call(tally):
            executable = self.routes.find(work, contexts or block.count)
            if self.coprocessor is None or executable is None or tally.redoing:
                block.results = evaluate_jobs(work, jobs, block.count, tally)
            else:
                self.coprocessor.start(executable, block, self.BLOCK_JOBS)
        return block

    def finish_block(self, block: Block) -> bytes:
        """Wait for a block, and give its jobs' results."""
        while block.results is None:
            with self.call(block.tally):
                if self.coprocessor and self.coprocessor.in_flight is block:
                    self.coprocessor.collect()
                if block.error:
                    raise block.error
                if block.results is None:
                    # It was lost to another call's interruption, and nothing of it came out.
                    block = self.start_block(block.work, block.jobs, block.tally)
        return block.results

    def run(self, work: Work, *inputs: int) -> Outcome:
        """`run_job` on integers, as a call of its own or within the present one."""
        job = pack_job(work, inputs)
        with self.call() as tally:
            return unpack_result(self.run_job(work, job, tally), work.words)

    def run_block(self, work: Work, jobs: bytes) -> bytes:
        """Start a block and wait for it, as a call of its own or within the present one."""
        with self.batch() as tally:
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
        return tally.redoing or not (routine in self.routes.single or self.routes.find(routine))

    # Faults

    def guarded(self, work: Callable[[], _Result]) -> _Result:
        """Make a `call` whose faults go to `after_fault`. `work` must bear being done again."""
        with self.call() as tally:
            try:
                return work()
            except HardwareError as fault:
                return self.after_fault(fault, work, tally)

    def after_fault(
        self, fault: HardwareError, redo: Callable[[], _Result], tally: Tally
    ) -> _Result:
        """Reset the core. Then `redo` the work on the host if it falls back, or raise the fault."""
        with self.call(tally):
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
        with self._hold():
            if self.coprocessor and not (tally and tally.redoing):
                self.coprocessor.reload(tally or Tally())

    # The device's life

    def swap(self, *openers: Callable[[threading.RLock], CoreDriver]) -> None:
        """Go on with the coprocessor that the first opener gives.

        If that fails, its error is raised once the second has brought the present one back.
        """
        if self.in_call():
            raise InvalidArgument("the core cannot be swapped from inside a batch")
        with self._hold():
            self.begin()  # refuses a closed device
            if self.coprocessor is None:
                return
            self.coprocessor.collect()
            # A board's fabric can be loaded only once nothing holds it.
            self.coprocessor.close()
            wanted, present = openers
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
        with self._hold():
            self._closed = True
            self.routes.close()
            if self.coprocessor:
                self.coprocessor.close()

    def after_fork(self) -> None:
        """Let the child go on, though a thread that it does not have may have held the device."""
        if free := self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._lock, self._busy = threading.RLock(), False
        self._sharing, me = Sharing(), threading.get_ident()
        self._batches = {me: self._batches[me]} if me in self._batches else {}
        if self.coprocessor:
            self.coprocessor.lock = self._lock
            self.coprocessor.after_fork(in_use=not free)

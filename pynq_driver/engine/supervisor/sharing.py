"""Letting threads that wait for the core share a block."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager

from pynq_driver.engine.supervisor.account import Tally
from pynq_driver.engine.supervisor.jobs import Work, pieces


class _Party:
    """Jobs that wait for the core. The thread that brought the first one runs them all."""

    def __init__(self, job: bytes) -> None:
        self.jobs = [job]
        self.results: list[bytes] = []
        self.cycles_each = 0
        self.under_way = threading.Lock()


class Sharing:
    """The party that can still be joined, for each program. Nobody waits for others to come."""

    def __init__(self) -> None:
        self.parties: dict[Work, _Party] = {}
        self._door = threading.Lock()

    def run(
        self,
        work: Work,
        job: bytes,
        tally: Tally,
        most: int,
        turn: Callable[[], AbstractContextManager[object]],
        run_all: Callable[[list[bytes]], bytes],
    ) -> bytes | None:
        """Run a job with up to `most` - 1 others. None if it must be run alone after all.

        `turn` waits for the device and holds it, and `run_all` then gives the jobs' results.
        """
        own = _Party(job)
        with own.under_way:
            with self._door:
                party = self.parties.get(work)
                if party and party.under_way.locked() and len(party.jobs) < most:
                    party.jobs.append(job)
                else:
                    party = self.parties[work] = own
                place = len(party.jobs) - 1
            if party is own:
                self._lead(work, own, tally, turn, run_all)
        with party.under_way:
            if not party.results:
                return None  # its leader failed, or was interrupted
        tally.cycles += party.cycles_each
        tally.shared_by = max(tally.shared_by, len(party.results))
        return party.results[place]

    def _lead(
        self,
        work: Work,
        party: _Party,
        tally: Tally,
        turn: Callable[[], AbstractContextManager[object]],
        run_all: Callable[[list[bytes]], bytes],
    ) -> None:
        with turn():
            with self._door:
                if self.parties.get(work) is party:
                    del self.parties[work]
            before = tally.cycles
            results = run_all(party.jobs)
        party.cycles_each, tally.cycles = (tally.cycles - before) // len(party.jobs), before
        party.results = pieces(results, len(results) // len(party.jobs))

"""The work that clients may ask of named keys, and of lent ones. None of it gives a key away."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from itertools import chain, starmap
from typing import Any

from pynq_driver.crypto.keys.batch import run_items
from pynq_driver.crypto.schemes.columns import Column
from pynq_driver.crypto.schemes.operation import Errors
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import Secret
from pynq_driver.device.service.wire import MOST_ITEMS, Malformed
from pynq_driver.device.service.work import operation_for
from pynq_driver.engine.supervisor import Tally
from pynq_driver.engine.supervisor.sharing import Share, run_merged
from pynq_driver.errors import BatchError, Error, HardwareError
from pynq_driver.server.clients import Order
from pynq_driver.server.health import Health
from pynq_driver.server.rights import EXCHANGE, SIGN
from pynq_driver.server.tenancy import NAMED_KEYS, Tenancy

SOFTWARE_TURN_SECONDS = 0.1
"""In software, no further item of a request is begun after this long."""
USE_OF_WORK = {
    "sign": SIGN,
    "sign_batch": SIGN,
    "sign_digest": SIGN,
    "exchange": EXCHANGE,
    "multiply": EXCHANGE,
}
"""The kinds of work, each with the use that a client must have for it."""
_KEPT_OPERATIONS = 256

Served = tuple[list[Any], Errors, Tally]
"""The values and errors of as many of a request's items as fit in its turn, and their cost."""
Reply = Callable[[Served], bytes]


class Prepared:
    """An operation on a key, with what its runs so far say of its cost."""

    def __init__(self, runner: Runner, secret: Secret, work: Sequence[Any], tenant: object) -> None:
        self.operation, self.tenant = operation_for(runner, secret, work), tenant
        self._item_bytes = work[1] if work[0] == "sign_digest" else None
        core = runner.supervisor.core
        self.in_software = core is None
        self.contexts = core.contexts if core else 1
        self.most_items = self.contexts
        """How many fill a turn."""

    def check(self, items: Sequence[bytes]) -> None:
        """Refuse a digest of another length, which would shift the others in its block."""
        size = self._item_bytes
        if size and ({items.width} if type(items) is Column else {*map(len, items)}) != {size}:
            raise Malformed("the frame has a digest of another length")


class KeyWork:
    """Prepares operations on keys, and runs them. Requests for the same one share blocks."""

    def __init__(self, runner: Runner, tenancy: Tenancy, health: Health, cycle_limit: int) -> None:
        self._runner, self._supervisor = runner, runner.supervisor
        self._tenancy, self._health, self._cycle_limit = tenancy, health, cycle_limit
        self.prepare_named = lru_cache(_KEPT_OPERATIONS, typed=True)(
            partial(self.prepare, NAMED_KEYS)
        )

    def prepare(
        self, tenant: object, secret: Secret, verify_results: bool, blinding: bool, *work: Any
    ) -> Prepared:
        """Prepare work. A client may add protections to the service's, and cannot take any away."""
        runner = self._runner.with_protections(verify_results=verify_results, blinding=blinding)
        return Prepared(runner, secret, work, tenant)

    def order(self, prepared: Prepared, items: Sequence[bytes], reply: Reply) -> Order:
        """Order some items of prepared work, for a client's turn."""
        prepared.check(items)
        serve = partial(self._serve, prepared)
        return Order(prepared, serve, items, reply, len(items) / prepared.most_items)

    def _serve(self, prepared: Prepared, requests: Sequence[Sequence[bytes]]) -> Iterable[Served]:
        """Run the items of several requests for one operation."""
        if prepared.in_software:
            return map(partial(self._run_for_a_turn, prepared), requests)
        if len(requests) == 1 and len(requests[0]) == 1:
            return (self._supervisor.call_with(self._run, (prepared, requests[0], None)),)
        most = prepared.most_items
        cut = [items if len(items) <= most else [*items][:most] for items in requests]
        if len(cut) == 1:
            return (self._run_block(prepared, cut[0], None),)
        run = partial(self._run_shared_block, prepared)
        return starmap(_served, run_merged(cut, [*map(len, cut)], most, run))

    def _run_shared_block(self, prepared: Prepared, requests: Sequence[Sequence[bytes]]) -> Share:
        """Give each item's value or error."""
        # One program serves blocks of every size, and so stays resident.
        values, errors, tally = self._run_block(prepared, [*chain(*requests)], prepared.contexts)
        for row, error in errors.items():
            values[row] = error
        return values, tally

    def _run_block(
        self, prepared: Prepared, items: Sequence[bytes], contexts: int | None
    ) -> Served:
        """Run a block, and learn from it how many items fit in the cycle limit."""
        values, errors, tally = self._supervisor.call_with(self._run, (prepared, items, contexts))
        if (done := len(items) - len(errors)) and not prepared.in_software:
            fitting = self._cycle_limit * done // max(1, tally.cycles)
            # A group of jobs takes nearly as long with one of its contexts in use as with all.
            whole_groups = fitting - fitting % prepared.contexts
            prepared.most_items = max(1, min(whole_groups or fitting, MOST_ITEMS))
        return values, errors, tally

    def _run_for_a_turn(self, prepared: Prepared, items: Sequence[bytes]) -> Served:
        """Run items one by one until the time is up. Software has no cycles to count."""
        outcomes, deadline = [], time.monotonic() + SOFTWARE_TURN_SECONDS
        with self._supervisor.call(hold=False) as tally:
            for item in items:
                (value,), errors, _ = self._run((prepared, [item], None), tally)
                outcomes.append(errors.get(0, value))
                if time.monotonic() >= deadline:
                    break
        if self._supervisor.core and not tally.used_software:  # The core has recovered.
            prepared.in_software, prepared.most_items = False, prepared.contexts
        return _served(outcomes, tally)

    def _run(self, block: tuple[Prepared, Sequence[bytes], int | None], tally: Tally) -> Served:
        """Run some items of an operation at once, on so many of the core's contexts."""
        prepared, items, contexts = block
        values: list[Any]
        errors: Errors = {}
        try:
            if self._tenancy.tenant is not prepared.tenant:
                self._tenancy.hand_to(prepared.tenant)
            if len(items) == 1:
                values = [prepared.operation.one(items[0])]
            else:
                values = run_items(prepared.operation, items, at_hand=True, contexts=contexts)
        except BatchError as batch:
            values, errors = batch.results, batch.errors
        except Error as error:
            values, errors = [None] * len(items), dict.fromkeys(range(len(items)), error)
        self._health.jobs += len(items)
        if tally.used_software:
            prepared.in_software, prepared.most_items = True, 1
        if tally.fault or errors:
            faults = (str(each) for each in errors.values() if isinstance(each, HardwareError))
            if fault := next(faults, tally.fault):
                self._health.note_fault(fault)
        return values, errors, tally


def _served(outcomes: list[Any], tally: Tally) -> Served:
    """Pick the errors out of a list of values and errors."""
    if {*map(type, outcomes)} == {bytes}:
        return outcomes, {}, tally
    return outcomes, {n: each for n, each in enumerate(outcomes) if isinstance(each, Error)}, tally

"""One flip in one call, and its verdict."""

from __future__ import annotations

import os
import random
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from math import prod
from typing import Any, NamedTuple, cast

from hw.spec.core import Core
from overlay.simulator.replay import ReplayingSimulator
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas.arithmetic import field_operation
from pynq_driver.crypto.schemes.dsa.slot_key import ticket_counter
from pynq_driver.device import Device
from pynq_driver.engine.backends.rtl import RtlBus
from pynq_driver.engine.compiler.graph import Kind
from pynq_driver.engine.supervisor import CoreDriver, Supervisor
from pynq_driver.engine.supervisor.jobs import pack_job, unpack_result
from pynq_driver.errors import BatchError, HardwareError
from pynq_driver.measure.faults.calls import Call
from pynq_driver.measure.faults.judges import WeierstrassJudge

HARMLESS, DETECTED, WRONG, STUCK = VERDICTS = ("harmless", "detected", "released_wrong", "stuck")

_PROBE_CURVE = Curve(p=65521, a=65518, b=10, generator=(21817, 43092), order=65183)
_TRIES_TO_RECOVER = 2
_SAVED_STATES = 32
"""For each call. More would shorten the trials a little, at most of a megabyte each."""


class Flip(NamedTuple):
    """The arguments of `Device.flip`."""

    name: str
    bit: int
    entry: int
    after: int


class _ReplayingBus(RtlBus):
    simulator_type = ReplayingSimulator


class Subject:
    """A simulated core on which one call is struck again and again, each time from the same state.

    A struck call must give just what it gave without the fault, with the same randomness. So a
    valid signature with any other nonce is wrong too.

    After a detected fault the core must work again. It signs a batch on a small curve, which uses
    every part of it. With `short_probe` it only multiplies in a block, which uses all its control.
    """

    def __init__(self, core: Core, short_probe: bool = False, **protections: Any) -> None:
        self._probe = self._multiplies if short_probe else self._signs
        bus = _ReplayingBus(core, activity=True)
        self.simulator = cast(ReplayingSimulator, bus.simulator)
        self._supervisor = Supervisor(CoreDriver(bus, core))
        self._supervisor.BLOCK_JOBS = core.contexts  # for small buffers
        self.device = Device(self._supervisor, **protections)
        self._probe_judge = WeierstrassJudge(_PROBE_CURVE, random.Random(0))
        self._probe_key = self.device.private_key(_PROBE_CURVE, self._probe_judge.private)
        self.cycles = range(0)
        """The simulator's cycles during the struck call."""
        self._probe_key.public_key()

    def prepare(self, call: Call, seed: str) -> None:
        """Record three clean calls: one that loads, the one to strike, and the next."""
        self._call, self._seed = call, seed
        with self._repeatable():
            began = self.simulator.cycle
            call.run()  # Keys prepare their operations, and the driver its buffers.
        longest_wait = max(256, (self.simulator.cycle - began) // _SAVED_STATES)
        with self.simulator.recording(longest_wait), self._repeatable():
            self._load()
            began, struck = self.simulator.cycle, call.run()
            self.cycles = range(began, self.simulator.cycle)
            self._expected = struck, call.run()
        if not all(map(call.is_right, self._expected)):
            raise HardwareError("a call gave a wrong result with no fault")

    def strike(self, *flips: Flip) -> tuple[str, str]:
        """Give the verdict on a call with these flips, and what was seen if it is a bad one."""
        with self._repeatable() as restart:
            # After a fault, a key may first compute its public key anew, which is not on record.
            for _ in range(2):
                restart()
                self.simulator.rewind()
                self._load()
                if self.simulator.on_record:
                    break
            else:
                raise HardwareError("the call does not repeat itself, so it cannot be judged")
            for flip in flips:
                self.device.flip(*flip)
            verdict, seen = _judged(self._call.run, self._expected[0])
            if verdict == HARMLESS and self._has_spread(flips):
                verdict, seen = _judged(self._call.run, self._expected[1])
            if verdict == DETECTED:
                verdict, seen = self._recovery()
        self.simulator.rewind()
        self._supervisor.reload()
        return verdict, seen

    def _has_spread(self, flips: Sequence[Flip]) -> bool:
        """Whether the state differs in more than the flipped bits, so that the next call counts.

        A bit that nothing has used would only be another flip in that call.
        """
        if self.simulator.on_record:
            return False
        for flip in flips:
            self.device.flip(*flip._replace(after=0))
        if self.simulator.is_as_recorded():
            return False
        for flip in flips:
            self.device.flip(*flip._replace(after=0))
        return True

    def _load(self) -> None:
        self._supervisor.reload()
        self._call.run()

    def _recovery(self) -> tuple[str, str]:
        for _ in range(_TRIES_TO_RECOVER):
            try:
                return (
                    (DETECTED, "") if self._probe() else (WRONG, "a wrong result after the fault")
                )
            except (HardwareError, BatchError) as error:
                seen = str(error)
        return STUCK, seen

    def _signs(self) -> bool:
        (signature,) = self._probe_key.sign_many([b""], format="raw", hash="sha256")
        return self._probe_judge.accepts(signature, b"")

    def _multiplies(self) -> bool:
        product, factors = field_operation(Kind.MUL, _PROBE_CURVE.p), _PROBE_CURVE.generator
        result = self._supervisor.run_block(product, pack_job(product, factors))
        return unpack_result(result, product.words) == (0, (prod(factors) % _PROBE_CURVE.p,))

    @contextmanager
    def _repeatable(self) -> Iterator[Callable[[], None]]:
        """Fix the randomness and the nonces' counter. Gives what starts both again."""
        with seeded_randomness(self._seed) as draw:

            def restart() -> None:
                draw.seed(self._seed)
                ticket_counter.next = 0

            restart()
            try:
                yield restart
            finally:
                ticket_counter.restart()

    def close(self) -> None:
        """Give the simulator back."""
        with suppress(HardwareError):
            self.device.close()


@contextmanager
def seeded_randomness(seed: str) -> Iterator[random.Random]:
    """Replace the system's randomness in this thread. Keys made meanwhile are no secret."""
    system, thread, draw = os.urandom, threading.get_ident(), random.Random(seed)

    def urandom(size: int, /) -> bytes:
        return draw.randbytes(size) if threading.get_ident() == thread else system(size)

    os.urandom = urandom
    try:
        yield draw
    finally:
        os.urandom = system


def _judged(run: Callable[[], Any], expected: Any) -> tuple[str, str]:
    try:
        return (HARMLESS, "") if run() == expected else (WRONG, "a wrong result")
    except HardwareError:
        return DETECTED, ""
    except BatchError as error:
        # A batch that fails still releases its other items.
        for index, found in enumerate(error.results):
            failure = error.errors.get(index)
            if failure is None and found != expected[index]:
                return WRONG, "a wrong result beside a fault"
            if failure is not None and not isinstance(failure, HardwareError):
                return WRONG, f"reported as {failure!r}"
        return DETECTED, ""
    except Exception as error:
        return WRONG, f"reported as {error!r}"

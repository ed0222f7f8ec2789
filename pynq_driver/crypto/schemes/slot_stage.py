"""Masked jobs that name a key slot in place of holding their key, as a batch of exchanges does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from pynq_driver.crypto.formulas.slots import CheckedContents, NamedSlot
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.stage import Stage
from pynq_driver.engine.compiler.key_slots import contents_of, handle_in
from pynq_driver.engine.compiler.language import Field, Word, beside_last_inversion
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor.key_slots import HANDLE

_FEWEST_BITS = 160
"""The handle takes the place of some of the mask's random bits, and enough must be left."""


class SlotStage(Stage):
    """A `Stage` that writes its key's handle into each job's random word."""

    def __init__(self, routine: Routine, key: int, sizes: Sequence[int], prime: int) -> None:
        super().__init__(routine, [], [sizes], sizes[0], prime, masked=True)
        self._contents = CheckedContents(prime, key)
        self._handle = self._contents.handle.to_bytes(HANDLE.stop - HANDLE.start, "little")

    def jobs(self, *columns: bytes) -> tuple[Routine, bytes]:
        routine, masked = super().jobs(*columns)
        jobs, size = bytearray(masked), 4 * self._job_words
        for at, byte in enumerate(self._handle, HANDLE.start):
            jobs[at::size] = bytes([byte]) * (len(jobs) // size)
        return routine, bytes(jobs)


def slot_stage(
    runner: Runner, masked: Routine, key: int, sizes: Sequence[int], prime: int
) -> Stage | None:
    """Prepare a routine that takes a random word, a key, and coordinates of these sizes.

    It gives coordinates, which are below `prime`. The result is None if no slot can hold the key.
    """
    routine = key_in_slot(masked, prime) if runner.masks and runner.uses_slots else None
    if routine is None or not runner.core_runs(routine, batch=True):
        return None
    return SlotStage(routine, key, sizes, prime)


@lru_cache(maxsize=32)
def key_in_slot(masked: Routine, prime: int) -> Routine | None:
    """Make the routine that reads its second input, the key, from the slot that its first names.

    The result is None on a toy curve, whose values are too short.
    """
    if masked.bits < _FEWEST_BITS:
        return None

    def formula(random: Word, *inputs: Word) -> Sequence[Word]:
        assert masked.formula
        slot = NamedSlot(random, 1)
        outputs = masked.formula(random, *slot.values, *inputs)
        beside_last_inversion(lambda: slot.check(Field(prime)))
        return outputs

    def on_host(_: Routine, inputs: Sequence[int]) -> tuple[Routine, Sequence[int]]:
        assert masked.on_host
        _checksum, key = contents_of(handle_in(inputs[0])).values
        return masked.on_host(masked, [inputs[0], key, *inputs[1:]])

    name, inputs = f"{masked.name}_in_slot", masked.inputs - 1
    return replace(masked, name=name, inputs=inputs, formula=formula, keyed=True, on_host=on_host)

"""What the key slots hold, and how a job names its slot."""

from __future__ import annotations

import weakref
from itertools import count, islice

from hw.spec.isa import KEY_SLOTS
from pynq_driver.errors import InvalidArgument

HANDLE_OFFSET = 72
"""The bit of a keyed job's first input at which its handle begins."""
HANDLE_BITS = 24
"""A handle is a slot's number, below a serial number that no other living key has."""
SLOT_BITS = (KEY_SLOTS - 1).bit_length()

_SERIALS = 1 << HANDLE_BITS - SLOT_BITS
_next_serials = count(1)
_living: weakref.WeakValueDictionary[int, SlotContents] = weakref.WeakValueDictionary()
_sharing: list[weakref.WeakSet[SlotContents]] = [weakref.WeakSet() for _ in range(KEY_SLOTS)]
"""For each slot, the living keys that use it."""


class SlotContents:
    """The values that a slot must hold for one key. Jobs can name them while this object lives.

    A key has the same slot on every core. Keys share a slot only when all slots are taken, and
    the supervisor then loads them in turn.
    """

    values: tuple[int, ...]

    def __init__(self) -> None:
        serials = (each % _SERIALS for each in islice(_next_serials, _SERIALS))
        if not (serial := next((each for each in serials if each and each not in _living), 0)):
            raise InvalidArgument(f"more than {_SERIALS - 1:,} keys are signing in this process")
        self.slot = min(range(KEY_SLOTS), key=lambda slot: len(_sharing[slot]))
        self.handle = serial << SLOT_BITS | self.slot
        _living[serial] = self
        _sharing[self.slot].add(self)


def contents_of(handle: int) -> SlotContents:
    """Find what a job's handle names."""
    contents = _living.get(handle >> SLOT_BITS)
    if contents is None or contents.handle != handle:
        raise InvalidArgument("a job names a key that this process does not hold")
    return contents


def handle_in(first_input: int) -> int:
    """Read the handle of a keyed job."""
    return first_input >> HANDLE_OFFSET & (1 << HANDLE_BITS) - 1

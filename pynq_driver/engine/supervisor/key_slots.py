"""Keeps the keys that jobs name in the core's key slots."""

from __future__ import annotations

import weakref

from hw.spec import registers
from hw.spec.isa import KEY_PARTS, KEY_SLOTS
from pynq_driver.engine.backends.words import to_words
from pynq_driver.engine.compiler.key_slots import (
    HANDLE_BITS,
    HANDLE_OFFSET,
    SlotContents,
    contents_of,
)
from pynq_driver.engine.supervisor.jobs import pieces
from pynq_driver.engine.supervisor.port import Port

HANDLE = slice(HANDLE_OFFSET // 8, (HANDLE_OFFSET + HANDLE_BITS) // 8)
"""The bytes of a keyed job that name its key."""
_ENTRY_WORDS = registers.KEYS_INDEX.pack(entry=1)


class KeySlots:
    """Writes a key to its slot when a job first names it. The core must be idle."""

    def __init__(self, port: Port) -> None:
        self._port = port
        self.resident: dict[bytes, weakref.ref[SlotContents]] = {}
        """By handle, as a job holds it. Must be cleared whenever the core is reset."""
        self.dropped: list[object] = []
        """Not empty once a resident key's object has gone, until `erase_dropped`."""

    def load(self, handle: bytes) -> None:
        """Put a key in its slot, in place of the one that was there."""
        contents = contents_of(int.from_bytes(handle, "little"))
        for other in [each for each in self.resident if slot_of(each) == contents.slot]:
            del self.resident[other]
        self._write(contents.slot, contents.values)
        self.resident[handle] = weakref.ref(contents, self.dropped.append)

    def erase_dropped(self) -> None:
        """Overwrite the keys that no job can name any more."""
        self.dropped.clear()
        for handle in [each for each, contents in self.resident.items() if contents() is None]:
            self._write(slot_of(handle), ())
            del self.resident[handle]

    def _write(self, slot: int, values: tuple[int, ...]) -> None:
        words = to_words((*values, *[0] * KEY_PARTS)[:KEY_PARTS], _ENTRY_WORDS)
        self._port.write(registers.KEYS.offset + 4 * slot * words.size, words)
        self._port.tally.loads += 1
        self._port.tally.loaded_words += words.size


def slot_of(handle: bytes) -> int:
    """Give the slot that a handle names."""
    return handle[0] % KEY_SLOTS


def handles_in(jobs: bytes, count: int) -> set[bytes]:
    """Find the keys that some jobs name."""
    size = len(jobs) // count
    # Nearly always they all name the first job's key.
    if all(jobs[at::size].count(jobs[at]) == count for at in range(HANDLE.start, HANDLE.stop)):
        return {jobs[HANDLE]}
    return {job[HANDLE] for job in pieces(jobs, size)}

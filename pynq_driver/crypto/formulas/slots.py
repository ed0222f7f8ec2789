"""A key slot as a job reads it: a checksum, and then up to three values."""

from collections.abc import Sequence

from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.hashing import bits_of
from pynq_driver.engine.compiler.key_slots import (
    HANDLE_BITS,
    HANDLE_OFFSET,
    SLOT_BITS,
    SlotContents,
)
from pynq_driver.engine.compiler.language import Field, Word, fault_if, fault_unless, slot_value


class CheckedContents(SlotContents):
    """A key's values, after their checksum: the sum of them and the handle, modulo `modulus`."""

    def __init__(self, modulus: int, *values: int) -> None:
        super().__init__()
        self.values = (sum(values) + self.handle) % modulus, *values


class NamedSlot:
    """The `count` values in the slot that a job's first input names. The first is the key."""

    def __init__(self, first_input: Word, count: int) -> None:
        slot = first_input.digit(SLOT_BITS, offset=HANDLE_OFFSET)
        self._first_input, self._checksum = first_input, slot_value(slot, 0)
        self.values: Sequence[Word] = [slot_value(slot, 1 + part) for part in range(count)]

    def check(self, field: Field) -> None:
        """Raise a fault if the slot is empty, damaged, or holds another key than the job names."""
        handle = bits_of(field, self._first_input, HANDLE_OFFSET, HANDLE_BITS)
        total = sum(map(field, self.values), handle)
        fault_unless(total.residue().equals(self._checksum), Fault.CORRUPT)
        # On a toy curve, an empty slot's checksum can be right by chance.
        fault_if(self.values[0].equals(0), Fault.CORRUPT)

"""Instructions and tables that are held as the bus takes them, and unpacked only when read."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hw.spec.isa import Bundle


class PackedBundles(Sequence[Bundle]):
    """Encoded instructions, with the cycles that they take for a group of 1, 2 or more jobs."""

    def __init__(self, words: Sequence[int], cycles: Sequence[int]) -> None:
        self.words, self.cycles = words, cycles

    @cached_property
    def _bundles(self) -> tuple[Bundle, ...]:
        return tuple(map(Bundle.decode, self.words))

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, index: Any) -> Any:
        return self._bundles[index]


class PackedValues(Sequence[int]):
    """A table's entries as planes: the lowest bus word of each, then the next, and so on."""

    def __init__(self, data: bytes, words: int) -> None:
        self._data = data
        self.planes = np.frombuffer(data, "<u4").reshape(words, len(data) // (4 * words))

    @classmethod
    def of(cls, values: Sequence[int], words: int) -> "PackedValues":
        """Pack values of `words` bus words each, unless they are packed already."""
        if isinstance(values, cls):
            return values
        rows = b"".join(value.to_bytes(4 * words, "little") for value in values)
        return cls(np.frombuffer(rows, "<u4").reshape(-1, words).T.tobytes(), words)

    @cached_property
    def _values(self) -> tuple[int, ...]:
        return tuple(int.from_bytes(row.tobytes(), "little") for row in self.planes.T)

    def __len__(self) -> int:
        return int(self.planes.shape[1])

    def __getitem__(self, index: Any) -> Any:
        return self._values[index]

    def __bytes__(self) -> bytes:
        return self._data

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PackedValues) and self._data == other._data

    def __hash__(self) -> int:
        return hash(self._data)

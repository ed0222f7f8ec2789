"""What `mmio.array` is on a virtual board."""

from typing import Any

import numpy as np

from overlay.errors import ToolError
from overlay.virtual.host import Chip


class MappedWords:
    """Words of device memory, indexed by an integer or by an array of consecutive ones.

    Slices are refused: on a board numpy copies them with memcpy, which need not keep to words.
    """

    def __init__(self, board: Chip, address: int, words: int) -> None:
        self._board, self._address, self._words = board, address, words

    def __len__(self) -> int:
        return self._words

    def __getitem__(self, index: Any) -> Any:
        address, count = self._locate(index)
        try:
            slave, offset = self._board.fabric.slave_at(address)
            words = slave.read(offset, count)
        except ToolError as error:
            raise OSError(str(error)) from error
        return words if np.ndim(index) else words[0]

    def __setitem__(self, index: Any, values: Any) -> None:
        address, count = self._locate(index)
        try:
            slave, offset = self._board.fabric.slave_at(address)
            slave.write(offset, np.broadcast_to(np.asarray(values, np.uint32), count))
        except ToolError as error:
            raise OSError(str(error)) from error

    def _locate(self, index: Any) -> tuple[int, int]:
        indices = np.atleast_1d(index)
        if indices.dtype.kind not in "iu" or indices.ndim != 1 or np.any(np.diff(indices) != 1):
            raise TypeError("index device memory by an integer, or an array of consecutive ones")
        first = int(indices[0]) if len(indices) else 0
        if not 0 <= first <= self._words - len(indices):
            raise IndexError(f"the mapping has {self._words} words")
        return self._address + 4 * first, len(indices)

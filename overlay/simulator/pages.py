"""Hands out the pages of the simulated memory."""

from overlay.errors import ToolError

PAGE_BYTES = 4096


class Pages:
    """A first-fit allocator over a range of bus addresses."""

    def __init__(self, start: int, end: int) -> None:
        self._start, self._end = start, end
        self._taken: dict[int, int] = {}

    def allocate(self, words: int) -> int:
        if words < 1:
            raise ValueError(f"cannot allocate {words} words")
        size = -(-4 * words // PAGE_BYTES) * PAGE_BYTES
        address = self._start
        for start, end in sorted(self._taken.items()):
            if address + size <= start:
                break
            address = end
        if address + size > self._end:
            raise ToolError(f"the simulated memory has no room for {words} more words")
        self._taken[address] = address + size
        return address

    def free(self, address: int) -> None:
        if self._taken.pop(address, None) is None:
            raise ValueError(f"nothing is allocated at {address:#x}")

"""Requests that share a block, and each one's part of its cost."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import TypeVar

from pynq_driver.engine.supervisor import Tally

_Request = TypeVar("_Request")
_DIVIDED = (
    *("cycles", "reads", "word_reads", "polls", "words_read"),
    *("writes", "word_writes", "words_written", "loads", "loaded_words"),
)


def within_a_block(
    requests: Sequence[_Request], sizes: Sequence[int], most: int
) -> Iterator[Sequence[_Request]]:
    """Cut requests into runs of at most `most` jobs, in order. A larger request stands alone."""
    start = total = 0
    for index, size in enumerate(sizes):
        if total + size > most and index > start:
            yield requests[start:index]
            start, total = index, 0
        total += size
    yield requests[start:]


def share_of(tally: Tally, jobs: int, total: int, requests: int) -> Tally:
    """Give the part of a block's tally that falls to a request with so many of its jobs."""
    share = copy(tally)
    for name in _DIVIDED:
        setattr(share, name, getattr(tally, name) * jobs // total)
    share.shared_by = requests
    return share

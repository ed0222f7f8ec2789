"""Batches of messages under SHA-256: the core hashes the short ones, and the host the long ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from operator import add, itemgetter
from typing import Any

from pynq_driver.crypto.formulas.hashing import MOST_BLOCKS
from pynq_driver.crypto.schemes.columns import Column
from pynq_driver.crypto.schemes.dsa.slot_key import BLOCK_BYTES
from pynq_driver.crypto.schemes.dsa.verifying import DigestVerifier
from pynq_driver.crypto.schemes.hashes import Hash, load_hash
from pynq_driver.crypto.schemes.operation import Errors, Operation, Steps
from pynq_driver.engine.supervisor import Tally

_SHORT_TYPES = (bytes, bytearray)
"""Those whose `len` counts bytes."""
SHA256 = load_hash("sha256")
_LEAST_PADDING = 9
"""SHA-256 ends a message with the byte 80, any zeros, and its length in 8 bytes."""
LONGEST_SHORT = MOST_BLOCKS * BLOCK_BYTES - _LEAST_PADDING
"""The most bytes of a message that the core hashes."""


def core_can_hash(hash: Hash, owner: bytes | None) -> bool:
    """Whether digests are plain SHA-256. SM2's also cover the key and its `owner`."""
    return hash.name == SHA256.name and owner is None


class Hashed(bytes):
    """A row that ends in its message's digest, where others end in the message."""


class _Short(list[bytes]):
    """Rows that all end in short messages, with the set of their lengths."""

    def __init__(self, rows: Iterable[bytes]) -> None:
        super().__init__(rows)
        self.lengths = {*map(len, self)}


class MessageBatch(Operation):
    """Takes messages to values, by one operation for the short ones and one for the others.

    A row of `on_messages` ends in a short message, and one of `on_digests` in a digest.
    """

    def __init__(
        self, on_messages: Operation, on_digests: Operation, *, twice: bool = False
    ) -> None:
        super().__init__(on_digests.runner, twice=twice)
        self._on_messages, self._on_digests = on_messages, on_digests
        self.after_fault = on_digests.after_fault  # type: ignore[method-assign]

    def row(self, item: Any) -> bytes:
        if type(item) in _SHORT_TYPES and len(item) <= LONGEST_SHORT:
            return bytes(item)
        return Hashed(SHA256.digest(item))

    def rows_of(self, items: Sequence[Any]) -> Sequence[bytes] | None:
        return _if_all_short(items)

    def steps(self, rows: Sequence[bytes], tally: Tally) -> Steps:
        if type(rows) is _Short or Hashed not in map(type, rows):
            return (yield from self._on_messages.steps(rows, tally))
        values: list[Any] = [None] * len(rows)
        errors: Errors = {}
        for kind, operation in ((bytes, self._on_messages), (Hashed, self._on_digests)):
            if places := [at for at, row in enumerate(rows) if type(row) is kind]:
                found, failed = yield from operation.steps([rows[at] for at in places], tally)
                for at, value in zip(places, found, strict=True):
                    values[at] = value
                errors |= {places[row]: error for row, error in failed.items()}
        return values, errors


class SignedMessageBatch(MessageBatch):
    """Takes (signature, message) to verdicts. Each row begins with the decoded signature."""

    def __init__(
        self, on_blocks: Callable[[int], Operation | None], verifier: DigestVerifier
    ) -> None:
        on_messages = ShortMessages(on_blocks, verifier, verifier.prefix_size, verifier.row_from)
        super().__init__(on_messages, verifier, twice=verifier.runner.verify_results)
        self._prefix, self._digest_row = verifier.prefix_of, verifier.row_from
        self._prefixes = verifier.prefixes_of

    def row(self, item: Any) -> bytes:
        message = item[-1]
        if type(message) in _SHORT_TYPES and len(message) <= LONGEST_SHORT:
            return self._prefix(item) + message
        digest = SHA256.digest(message)
        return Hashed(self._digest_row(self._prefix(item), digest))

    def rows_of(self, items: Sequence[Any]) -> Sequence[bytes] | None:
        messages = _if_all_short(list(map(itemgetter(-1), items)))
        prefixes = messages and self._prefixes(items)
        return _Short(map(add, prefixes, messages)) if messages and prefixes else None


class ShortMessages(Operation):
    """Pads short messages for the core to hash, or hashes them on the host if it cannot.

    A row is `prefix_size` bytes, such as a signature, and then the message. `on_blocks(n)` prepares
    the operation whose rows end in a message padded to n blocks, and gives None if the core has no
    such routine. `digest_row` makes a row of `on_digests` from a prefix and a digest.
    """

    def __init__(
        self,
        on_blocks: Callable[[int], Operation | None],
        on_digests: Operation,
        prefix_size: int = 0,
        digest_row: Callable[[bytes, bytes], bytes] = bytes.__add__,
    ) -> None:
        super().__init__(on_digests.runner)
        self._on_blocks, self._on_digests = cache(on_blocks), on_digests
        self._prefix_size, self._digest_row = prefix_size, digest_row

    def steps(self, rows: Sequence[bytes], tally: Tally) -> Steps:
        size, rows = self._prefix_size, rows if type(rows) is _Short else _Short(rows)
        blocks = blocks_for(max(rows.lengths) - size)
        if tally.redoing or (operation := self._on_blocks(blocks)) is None:
            hashed = [self._digest_row(row[:size], SHA256.digest(row[size:])) for row in rows]
            return self._on_digests.steps(hashed, tally)
        column = _padded(rows, _paddings(size, blocks))
        return operation.steps(Column(column, size + blocks * BLOCK_BYTES), tally)


def _if_all_short(messages: Sequence[Any]) -> _Short | None:
    if type(messages) is not Column and {*map(type, messages)} != {bytes}:
        return None
    rows = _Short(messages)
    return rows if max(rows.lengths) <= LONGEST_SHORT else None


def _padded(rows: _Short, paddings: dict[int, bytes]) -> bytes:
    """Put the padding for its length after each row, with no Python code for each."""
    if len(rows.lengths) == 1:
        return paddings[len(rows[0])].join([*rows, b""])
    pieces = [b""] * (2 * len(rows))
    pieces[::2], pieces[1::2] = rows, map(paddings.__getitem__, map(len, rows))
    return b"".join(pieces)


def blocks_for(length: int) -> int:
    """Count the blocks of a padded message of so many bytes."""
    return -(-(length + _LEAST_PADDING) // BLOCK_BYTES)


@cache
def _paddings(prefix_size: int, blocks: int) -> dict[int, bytes]:
    """Give what follows a row of each length: SHA-256's padding, then zeros up to `blocks`."""
    paddings = {}
    for length in range(blocks * BLOCK_BYTES - _LEAST_PADDING + 1):
        zeros = bytes(-(length + _LEAST_PADDING) % BLOCK_BYTES)
        padding = b"\x80" + zeros + (8 * length).to_bytes(8, "big")
        paddings[prefix_size + length] = padding.ljust(blocks * BLOCK_BYTES - length, b"\0")
    return paddings

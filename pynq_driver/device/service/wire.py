"""The wire format: frames of plain numbers, bytes and JSON, which the manual lays out.

Whatever reads a frame here raises `Malformed` for one that breaks the format, and nothing else.
"""

from __future__ import annotations

import json
import struct
from collections.abc import Sequence
from io import BytesIO
from struct import Struct
from typing import Any

from pynq_driver import errors
from pynq_driver.crypto.schemes.columns import Column
from pynq_driver.engine.supervisor import Tally
from pynq_driver.engine.supervisor.account import STATUS_WORDS
from pynq_driver.errors import Error, HardwareError, InvalidArgument

VERSION = 3
MAGIC = b"pynq-ecc"

MOST_BYTES = 4 << 20
"""The longest frame."""
MOST_PAYLOAD = MOST_BYTES // 2
"""In the jobs or items of a request, or in its results. The rest is room for programs."""
MOST_ITEMS = 768
"""Jobs, items or pieces in a request."""
_MOST_DESCRIPTION_BYTES = 4096

HELLO, RUN, PIECES, RESET, KEY, USE, WIPE, MANAGE, STATUS, USE_IN_BATCH, END_BATCH = range(1, 12)
"""The kinds of request. The audit log gives all `USE_IN_BATCH` up to an `END_BATCH` one line."""
LEND = 12
"""A `USE` of a client's own key, which the request carries."""
DONE, FAILED, UNKNOWN_PROGRAM, CLOSING, WORKING = range(0x80, 0x85)
"""The kinds of reply. Only the relay sends `WORKING`, while the real reply is still to come."""

HEAD = Struct(">IB")
"""Starts a frame: the length of all that follows this number, and the kind."""
GREETING = Struct(">8sH")
RUN_HEAD = Struct(">32s32sQQ??I")
"""The digests of a program and of its form for all contexts, the cycles expected, the cycle limit,
whether it is a block, whether to wipe its result, and the length of the jobs that follow."""
NO_DIGEST = bytes(32)
ACCOUNT = Struct(">QIIIIIIHB")
_SOFTWARE, _OPENSSL, _EVALUATED, COULD_SHARE = 1, 2, 4, 8
"""The flags of an account. `COULD_SHARE` says that other clients had jobs of this routine."""
_HASH, _NONCE = 16, 32
_IN_FABRIC = {
    _HASH: frozenset({"hash"}),
    _NONCE: frozenset({"nonce"}),
    _HASH | _NONCE: frozenset({"hash", "nonce"}),
}
"""Its flags for what the core did in the host's place."""
_FLAGS_OF = {parts: flags for flags, parts in _IN_FABRIC.items()}
_COUNT = Struct(">I")
_ITEMS_HEAD = Struct(">II")
"""The length of a heading, and how many items are joined after it, or 0 if a list follows."""
_SENT_ERRORS = {
    name: kind
    for name, kind in vars(errors).items()
    if isinstance(kind, type) and issubclass(kind, Error) and "__init__" not in vars(kind)
}
"""The errors that keep their class on the wire: those that are made from a message alone."""


class Malformed(InvalidArgument):
    """A frame that breaks the format."""


def frame(kind: int, body: bytes = b"") -> bytes:
    """Make a request or a reply."""
    return HEAD.pack(1 + len(body), kind) + body


def greeting(introduction: dict[str, Any]) -> bytes:
    """Make a connection's first request."""
    return frame(HELLO, GREETING.pack(MAGIC, VERSION) + pack_json(introduction))


def unpack_head(layout: Struct, data: bytes) -> tuple[Any, ...]:
    """Read the fixed fields at the start of some bytes."""
    try:
        return layout.unpack_from(data)
    except struct.error:
        raise Malformed("the frame is cut short") from None


def pack_list(items: Sequence[bytes]) -> bytes:
    """Write a count, each item's length, and then the items."""
    return _list_of(items, [*map(len, items)])


def _list_of(items: Sequence[bytes], lengths: list[int]) -> bytes:
    return _COUNT.pack(len(items)) + struct.pack(f">{len(items)}I", *lengths) + b"".join(items)


def unpack_list(data: bytes, start: int = 0, most: int = MOST_ITEMS) -> list[bytes]:
    """Read the list that fills some bytes from `start` on."""
    try:
        (count,) = _COUNT.unpack_from(data, start)
        if count > most:
            raise Malformed(f"the frame has a list of {count:,}, and {most} is the most")
        lengths = struct.unpack_from(f">{count}I", data, start + 4)
    except struct.error:
        raise Malformed("the frame is cut short") from None
    start += 4 + 4 * count
    if start + sum(lengths) != len(data):
        raise Malformed("the lengths in the frame do not add up")
    return list(map(BytesIO(data[start:]).read, lengths))


def pack_items(heading: bytes, items: Sequence[bytes]) -> bytes:
    """Write a heading and some items. Those of one width are joined, and others form a list."""
    count = len(items)
    if count != 1:
        lengths = [*map(len, items)]
        if not lengths or lengths.count(lengths[0]) < count:
            return _ITEMS_HEAD.pack(len(heading), 0) + heading + _list_of(items, lengths)
    return _ITEMS_HEAD.pack(len(heading), count) + heading + b"".join(items)


def unpack_items(data: bytes, start: int = 0) -> tuple[bytes, Sequence[bytes]]:
    """Read the heading and the items, of which there must be at least one."""
    try:
        length, joined = _ITEMS_HEAD.unpack_from(data, start)
    except struct.error:
        raise Malformed("the frame is cut short") from None
    start += _ITEMS_HEAD.size
    heading, rest = data[start : start + length], data[start + length :]
    if joined == 1:
        return heading, (rest,)
    if joined == 0:
        if items := unpack_list(rest):
            return heading, items
        raise Malformed("the frame has no items")
    width, spare = divmod(len(rest), joined)
    if spare or joined > MOST_ITEMS:
        raise Malformed(f"the frame's items are not whole, or more than {MOST_ITEMS}")
    return heading, Column(rest, width) if width else [b""] * joined


def pack_json(value: Any) -> bytes:
    """Write plain values."""
    return json.dumps(value, separators=(",", ":")).encode()


def unpack_json(data: bytes, kind: type, most: int = MOST_BYTES) -> Any:
    """Read a list or a dict of at most `most` bytes."""
    if len(data) > most:
        raise Malformed(f"the frame has a description of more than {most:,} bytes")
    try:
        if isinstance(value := json.loads(data.decode()), kind):
            return value
    except (ValueError, RecursionError):
        pass
    raise Malformed(f"the frame lacks a {kind.__name__} in JSON")


def unpack_description(data: bytes) -> list[Any]:
    """Read two texts that stand for a key, two protections, and the work with its options."""
    match parts := unpack_json(data, list, _MOST_DESCRIPTION_BYTES):
        case [str(), str(), bool(), bool(), str(), *options] if all(
            isinstance(each, str | int | None) for each in options
        ):
            return parts
    raise Malformed("the frame lacks a key and its work")


def describe_error(error: Error) -> list[str]:
    """Give an error's class, or the nearest that is sent, and its message."""
    name = next(kind.__name__ for kind in type(error).__mro__ if kind.__name__ in _SENT_ERRORS)
    return [name, str(error)]


def rebuild_error(described: Any) -> Error:
    """The inverse of `describe_error`."""
    match described:
        case [str(name), str(message)]:
            return _SENT_ERRORS.get(name, HardwareError)(message)
    raise Malformed("the frame lacks an error's class and message")


def failure(error: Error, kind: int = FAILED) -> bytes:
    """Make the reply to a request that failed as a whole."""
    return frame(kind, pack_json(describe_error(error)))


def pack_account(tally: Tally, flags: int = 0) -> bytes:
    """Write what a request cost."""
    flags |= _FLAGS_OF.get(tally.in_fabric, 0)
    if tally.used_software:
        flags |= _SOFTWARE | _OPENSSL * tally.used_openssl | _EVALUATED * tally.evaluated_secrets
    return ACCOUNT.pack(
        tally.cycles,
        tally.reads + tally.word_reads + tally.polls,
        tally.writes + tally.word_writes,
        tally.words_read + tally.word_reads + tally.polls * STATUS_WORDS,
        tally.words_written + tally.word_writes,
        tally.loads,
        tally.loaded_words,
        tally.shared_by,
        flags,
    )


def add_account(tally: Tally, reply: bytes) -> int:
    """Add the account at the start of a reply to a tally, and give its flags."""
    cycles, reads, writes, read, written, loads, loaded, shared_by, flags = unpack_head(
        ACCOUNT, reply
    )
    tally.cycles += cycles
    tally.reads += reads
    tally.writes += writes
    tally.words_read += read
    tally.words_written += written
    if loads:
        tally.loads += loads
        tally.loaded_words += loaded
    if shared_by > tally.shared_by:
        tally.shared_by = shared_by
    if in_fabric := flags & (_HASH | _NONCE):
        tally.in_fabric |= _IN_FABRIC[in_fabric]
    if flags & _SOFTWARE:
        tally.used_software = True
        tally.used_openssl |= bool(flags & _OPENSSL)
        tally.evaluated_secrets |= bool(flags & _EVALUATED)
    return flags

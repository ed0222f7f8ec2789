"""A signing key as a key slot holds it, and the tickets from which the core makes its nonces.

docs/development/nonces.md states the construction.
"""

from __future__ import annotations

import hashlib
import os
import time
import zlib
from struct import Struct

import numpy as np

from hw.spec.units.sha256 import compress
from overlay.forks import in_each_child
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas.hashing import HALF_BLOCK_BYTES, INITIAL_VALUE, padding
from pynq_driver.crypto.formulas.slots import CheckedContents
from pynq_driver.engine.compiler.key_slots import HANDLE_BITS

BLOCK_BYTES = 2 * HALF_BLOCK_BYTES
_FRESH_BYTES = 16
_COUNTER_VALUES = 1 << 32
_TICKET = Struct(f">{_FRESH_BYTES}sI12s")
"""Fresh randomness, a counter, and then the key's handle and the padding of HMAC's message."""
_TICKET_BYTES = _FRESH_BYTES + 4 + HANDLE_BITS // 8
_DOMAIN = b"pynq-ecc nonces 3 "


class _Counter:
    """Numbers this process's tickets. It starts anew from the time and the process's id."""

    def __init__(self) -> None:
        self.restart()
        in_each_child(self.restart)

    def restart(self) -> None:
        self.next = zlib.crc32(b"%d %d" % (os.getpid(), time.time_ns()))


ticket_counter = _Counter()


class SlotKey(CheckedContents):
    """One key of one scheme, for the routines that sign with a slot.

    Its values are d, and the chaining values from which HMAC's inner and outer hash go on.
    """

    def __init__(self, scheme: str, curve: Curve, d: int) -> None:
        key = d.to_bytes(curve.order_bytes, "big")
        if len(key) > BLOCK_BYTES:
            key = hashlib.sha256(key).digest()
        key = key.ljust(BLOCK_BYTES, b"\0")
        inner = _absorbed(bytes(each ^ 0x36 for each in key) + _curve_block(scheme, curve))
        outer = _absorbed(bytes(each ^ 0x5C for each in key))
        super().__init__(curve.order, d, inner, outer)
        length = 2 * BLOCK_BYTES + signed_halves(curve) * HALF_BLOCK_BYTES + _TICKET_BYTES
        blank = self.handle.to_bytes(_TICKET_BYTES, "big")
        self._tail = padding(blank, length).to_bytes(HALF_BLOCK_BYTES, "big")[_FRESH_BYTES + 4 :]

    def tickets(self, count: int, *_signed: object) -> bytes:
        """Give a column of tickets, one for each signature. Each is a number of 32 bytes.

        Unlike a nonce that the host draws, it does not depend on what is signed.
        """
        first = ticket_counter.next
        ticket_counter.next = first + count
        ticket = _TICKET.pack(os.urandom(_FRESH_BYTES), first % _COUNTER_VALUES, self._tail)
        if count == 1:
            return ticket
        words = np.frombuffer(bytearray(ticket * count), ">u4").reshape(count, -1)
        words[:, _FRESH_BYTES // 4] += np.arange(count, dtype=np.uint32)
        return words.tobytes()


def z_sizes(z_bytes: int) -> list[int]:
    """Give the bytes in each piece of a signed number, as a job takes it: the highest first."""
    whole, first = divmod(z_bytes - 1, HALF_BLOCK_BYTES)
    return [first + 1, *[HALF_BLOCK_BYTES] * whole]


def signed_halves(curve: Curve) -> int:
    """The half blocks of the signed number in HMAC's message: odd, so a ticket ends a block."""
    return len(z_sizes(curve.order_bytes)) | 1


def _curve_block(scheme: str, curve: Curve) -> bytes:
    numbers = curve.p, curve.a, curve.b, *curve.generator, curve.order
    name = (_DOMAIN + scheme.encode()).ljust(HALF_BLOCK_BYTES, b"\0")
    return name + hashlib.sha256(b" ".join(b"%x" % number for number in numbers)).digest()


def _absorbed(blocks: bytes) -> int:
    """`hashlib` does not show its chaining value."""
    chaining = INITIAL_VALUE
    for high, low in Struct(f"{HALF_BLOCK_BYTES}s" * 2).iter_unpack(blocks):
        chaining = compress(chaining, int.from_bytes(high, "big"), int.from_bytes(low, "big"))
    return chaining

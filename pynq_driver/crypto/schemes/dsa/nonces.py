"""Nonces. All are drawn by rejection, never by reduction, and none outlives its call."""

import hashlib
import os
from collections.abc import Iterator
from itertools import islice
from struct import Struct

import numpy as np

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.schemes.columns import split, surely_between
from pynq_driver.crypto.schemes.hashes import Hash, leftmost_bits

_FRESH_BYTES = 32
_DOMAIN = b"pynq-ecc hedged nonces 2"
_SEED = Struct(f"<32s{_FRESH_BYTES}sII")
# With a few candidates to spare, one draw nearly always suffices.
_SPARE_CANDIDATES = 2


class HedgedNonces:
    """Uniform nonces for one key, from SHAKE-256 over the key, fresh randomness and the digests.

    Should the system's randomness repeat, a nonce recurs only with the same key and digest.
    """

    def __init__(self, curve: Curve, d: int) -> None:
        self._size = size = curve.order_bytes
        numbers = curve.p, curve.a, curve.b, *curve.generator, curve.order, d
        self._key = hashlib.sha256(_DOMAIN + b" %x" * len(numbers) % numbers).digest()
        self._zero, self._order = bytes(size), curve.order.to_bytes(size, "big")
        self._top_mask = 0xFF >> -curve.order.bit_length() % 8
        self._draws_each = (1 << curve.order.bit_length()) / (curve.order - 1)

    def draw(self, count: int, z: bytes, attempt: int = 0) -> bytes:
        """Give a column of nonces for `count` signed numbers. Each `attempt` gives others."""
        # SHA-256 takes in a long column at a third of SHAKE's cost.
        signed = z if count == 1 else hashlib.sha256(z).digest()
        seed = _SEED.pack(self._key, os.urandom(_FRESH_BYTES), count, attempt)
        sponge, size = hashlib.shake_256(seed + signed), self._size
        if count == 1 and self._top_mask == 0xFF:
            nonce = sponge.digest(size)
            if self._zero < nonce < self._order:
                return nonce
        draws = int(count * self._draws_each) + _SPARE_CANDIDATES
        while True:
            stream = sponge.digest(draws * size)
            if len(nonces := self._usable(stream)) >= count * size:
                return nonces[: count * size]
            draws += draws // 8 + _SPARE_CANDIDATES

    def _usable(self, stream: bytes) -> bytes:
        if self._top_mask != 0xFF:
            octets = np.frombuffer(bytearray(stream), np.uint8)
            octets[:: self._size] &= self._top_mask
            stream = octets.tobytes()
        if surely_between(stream, self._order):
            return stream
        candidates = np.frombuffer(stream, f"S{self._size}")
        return candidates[(candidates < self._order) & (candidates != b"")].tobytes()


class DeterministicNonces:
    """RFC 6979's nonces for one key."""

    def __init__(self, curve: Curve, d: int, hash: Hash) -> None:
        self._curve, self._d, self._hash = curve, d, hash

    def draw(self, count: int, z: bytes, attempt: int = 0) -> bytes:
        """Give a column of nonces for a column of `count` signed numbers.

        A later `attempt` takes the candidate that follows one whose signature came out as zero.
        """
        numbers = (int.from_bytes(row, "big") for row in split(z, len(z) // count))
        nonces = (next(islice(self._candidates(each), attempt, None)) for each in numbers)
        return b"".join([nonce.to_bytes(self._curve.order_bytes, "big") for nonce in nonces])

    def _candidates(self, z: int) -> Iterator[int]:
        import hmac

        curve, hash, size = self._curve, self._hash, self._curve.order_bytes
        seed = self._d.to_bytes(size, "big") + (z % curve.order).to_bytes(size, "big")
        key, value = bytes(hash.size), b"\x01" * hash.size
        for separator in (b"\x00", b"\x01"):
            key = hmac.digest(key, value + separator + seed, hash.new)
            value = hmac.digest(key, value, hash.new)
        while True:
            candidate = b""
            while len(candidate) < size:
                value = hmac.digest(key, value, hash.new)
                candidate += value
            nonce = leftmost_bits(candidate, curve)
            if 0 < nonce < curve.order:
                yield nonce
            key = hmac.digest(key, value + b"\x00", hash.new)
            value = hmac.digest(key, value, hash.new)

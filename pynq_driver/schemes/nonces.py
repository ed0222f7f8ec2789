"""ECDSA nonces. All are drawn by rejection, never by reduction, and none outlives its call."""

import hashlib
import hmac
import secrets
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from pynq_driver.backends.bus import Words
from pynq_driver.backends.words import to_words
from pynq_driver.curves import Curve
from pynq_driver.schemes.hashes import Hash, leftmost_bits

_FRESH_BYTES = 32
_BLOCK_DOMAIN = b"pynq-ecc block nonces 1"
# With a few candidates to spare, one draw nearly always fills a block.
_SPARE_CANDIDATES = 16


def rfc6979_nonces(curve: Curve, d: int, z: int, hash: Hash, *, hedged: bool) -> Iterator[int]:
    """RFC 6979's candidates in order, with fresh randomness as in its section 3.6 if hedged."""
    size = curve.order_bytes
    seed = d.to_bytes(size, "big") + (z % curve.order).to_bytes(size, "big")
    if hedged:
        seed += secrets.token_bytes(_FRESH_BYTES)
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


def block_nonces(curve: Curve, d: Words, z: Words) -> Words:
    """A uniform nonce for each row of z, from SHAKE-256 over the key, fresh randomness and z.

    Should the system's randomness repeat, a nonce recurs only with the same key and digest.
    """
    count, words = z.shape
    scalars = _scalar_range(curve.order, words)
    sponge = hashlib.shake_256(b"%b %d %d:" % (_BLOCK_DOMAIN, curve.order, count))
    sponge.update(d.tobytes())
    sponge.update(z.tobytes())
    draws = (count << curve.order.bit_length()) // (curve.order - 1) + _SPARE_CANDIDATES
    drawn, missing = [], count
    while missing:
        # The sponge grows with each draw, so draws differ even if the randomness does not.
        sponge.update(secrets.token_bytes(_FRESH_BYTES))
        stream = np.frombuffer(sponge.digest(4 * words * draws), np.uint32)
        candidates = stream.reshape(draws, words) & scalars.mask
        drawn.append(candidates.compress(scalars.contains(candidates), axis=0)[:missing])
        missing -= len(drawn[-1])
    return drawn[0] if len(drawn) == 1 else np.concatenate(drawn)


class _ScalarRange:
    """1..order-1, for rows of words."""

    def __init__(self, order: int, words: int) -> None:
        self.mask = to_words([(1 << order.bit_length()) - 1], words)
        self._order = to_words([order], words).astype(np.int64)
        # Each weight exceeds the sum of those below it, so the highest differing word decides.
        self._weights = 1 << np.arange(words, dtype=np.int64)

    def contains(self, candidates: Words) -> Words:
        """Compares whole rows, without stopping at the first word that differs."""
        wide = candidates.astype(np.int64)
        below = np.sign(self._order - wide) @ self._weights > 0
        return below & (wide @ self._weights > 0)


_scalar_range = lru_cache(maxsize=32)(_ScalarRange)

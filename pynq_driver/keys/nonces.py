"""ECDSA nonces. All are drawn by rejection, never by reduction, and none outlives its call."""

import hashlib
import hmac
import secrets
from collections.abc import Iterator

import numpy as np

from pynq_driver.backends.bus import Words
from pynq_driver.backends.words import to_words
from pynq_driver.curves import Curve
from pynq_driver.keys.hashes import Hash, leftmost_bits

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
        key = hmac.digest(key, value + separator + seed, hash.name)
        value = hmac.digest(key, value, hash.name)
    while True:
        candidate = b""
        while len(candidate) < size:
            value = hmac.digest(key, value, hash.name)
            candidate += value
        nonce = leftmost_bits(candidate, curve)
        if 0 < nonce < curve.order:
            yield nonce
        key = hmac.digest(key, value + b"\x00", hash.name)
        value = hmac.digest(key, value, hash.name)


def block_nonces(curve: Curve, d: Words, z: Words) -> Words:
    """A uniform nonce for each row of z, from SHAKE-256 over the key, fresh randomness and z.

    Should the system's randomness repeat, a nonce recurs only with the same key and digest.
    """
    count, words = z.shape
    span = 1 << curve.order.bit_length()
    order, mask = to_words([curve.order], words), to_words([span - 1], words)
    sponge = hashlib.shake_256(_BLOCK_DOMAIN)
    for part in (np.array([count, words], np.uint32), order, d, z):
        sponge.update(part.tobytes())
    nonces = np.empty((0, words), np.uint32)
    while len(nonces) < count:
        # The sponge grows with each draw, so draws differ even if the randomness does not.
        sponge.update(secrets.token_bytes(_FRESH_BYTES))
        draws = (count - len(nonces)) * span // (curve.order - 1) + _SPARE_CANDIDATES
        stream = np.frombuffer(sponge.digest(4 * words * draws), np.uint32)
        candidates = stream.reshape(draws, words) & mask
        nonces = np.concatenate((nonces, candidates[_in_range(candidates, order)]))
    return nonces[:count]


def _in_range(candidates: Words, order: Words) -> Words:
    """Which rows lie in 1..order-1, without stopping at the first word that differs."""
    # Each weight exceeds the sum of those below it, so the highest differing word decides.
    weights = 1 << np.arange(order.shape[1])
    below = (candidates < order) @ weights > (candidates > order) @ weights
    return below & ((candidates != 0) @ weights > 0)

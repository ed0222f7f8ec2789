"""SM2's public-key encryption (GB/T 32918.4)."""

import hmac
from collections.abc import Callable, Iterator
from functools import partial
from typing import BinaryIO

import numpy as np

from pynq_driver.common.spelling import advice_on_excess, refusal
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.schemes.der import stated_length
from pynq_driver.crypto.schemes.hashes import load_hash
from pynq_driver.crypto.schemes.kdf import derive
from pynq_driver.crypto.schemes.progress import read_at_most
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import Secret
from pynq_driver.crypto.schemes.sm2.ciphertexts import (
    CIPHERTEXT_FORMATS,
    Parts,
    choose_layout,
    join,
    split,
)
from pynq_driver.crypto.schemes.weierstrass import Weierstrass
from pynq_driver.errors import InvalidArgument, InvalidCiphertext

MOST_MESSAGE_BYTES = 64 << 20
"""The scheme holds the whole message in memory, and takes one hash for each 32 bytes of it."""
MOST_CIPHERTEXT_BYTES = 1 << 30
"""Higher than a message's limit, so that longer ciphertexts from elsewhere still open."""

_DESCRIBED_BYTES = 1 << 16


class Sm2Encryption:
    """The `EncryptionScheme` of SM2's curve. A ciphertext has one of three formats."""

    def encrypt(
        self, runner: Runner, family: Weierstrass, public: Point, file: BinaryIO, format: str | None
    ) -> Iterator[bytes]:
        """Give the ephemeral point, the masked message and its hash."""
        curve, layout = family.curve, choose_layout(format)
        if not (message := _read(file, MOST_MESSAGE_BYTES, "a message")):
            raise InvalidArgument("SM2 cannot encrypt an empty message")
        with runner.supervisor.call():
            while True:
                k = family.random_secret()
                shared = k.multiplier(runner).one(public)
                if c2 := _masked(shared, message):
                    parts = Parts(k.public(runner), c2, _check_value(shared, message))
                    return iter([join(curve, parts, layout)])

    def decrypt(
        self, runner: Runner, secret: Secret, file: BinaryIO, format: str | None
    ) -> Iterator[bytes]:
        """Give the message, or raise `InvalidCiphertext`."""
        layout = choose_layout(format)
        ciphertext = _read(file, MOST_CIPHERTEXT_BYTES, "a ciphertext")
        opened = partial(_opened, runner, secret)
        with runner.supervisor.call():
            if message := opened(ciphertext, layout):
                return iter([message])
            raise InvalidCiphertext(_why_refused(opened, ciphertext, layout))


ENCRYPTION = Sm2Encryption()


def _read(file: BinaryIO, limit: int, what: str) -> bytes:
    if (data := read_at_most(file, limit)) is None:
        raise InvalidArgument(
            f"SM2 takes {what} of at most {limit >> 20:,} MiB: "
            "split it, or use a key on another curve, whose ECIES has no limit"
        )
    return data


def _why_refused(
    opened: Callable[[bytes, str], bytes | None], ciphertext: bytes, layout: str
) -> str:
    """Another format or an end is named only if the ciphertext does open that way."""
    for other in CIPHERTEXT_FORMATS:
        if other != layout and opened(ciphertext, other):
            return f"the ciphertext's format is {other}, not {layout}"
    end = stated_length(ciphertext)
    if layout == "der" and end < len(ciphertext) and opened(ciphertext[:end], layout):
        return advice_on_excess("ciphertext", len(ciphertext), end)
    wanted = f"an unchanged SM2 ciphertext for this key, in the format {layout}"
    return refusal("ciphertext", wanted, ciphertext[:_DESCRIBED_BYTES], len(ciphertext))


def _opened(runner: Runner, secret: Secret, ciphertext: bytes, layout: str) -> bytes | None:
    if (parts := split(secret.family.curve, ciphertext, layout)) is None:
        return None
    shared = secret.multiplier(runner).one(parts.c1)
    message = _masked(shared, parts.c2)
    if message and hmac.compare_digest(_check_value(shared, message), parts.c3):
        return message
    return None


def _masked(shared: bytes, data: bytes) -> bytes | None:
    """XOR data with the KDF's output. None if that is all zeros, which the standard forbids."""
    mask = np.frombuffer(derive(load_hash("sm3"), shared, len(data)), np.uint8)
    return (mask ^ np.frombuffer(data, np.uint8)).tobytes() if mask.any() else None


def _check_value(shared: bytes, message: bytes) -> bytes:
    half = len(shared) // 2
    return load_hash("sm3").digest(shared[:half] + message + shared[half:])

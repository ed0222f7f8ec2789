"""SM2's public-key encryption (GB/T 32918.4)."""

import hmac

import numpy as np

from pynq_driver.curves.checks import Point
from pynq_driver.curves.points import pack_point
from pynq_driver.errors import InvalidArgument, InvalidCiphertext
from pynq_driver.schemes.hashes import load_hash
from pynq_driver.schemes.kdf import derive
from pynq_driver.schemes.runner import Runner
from pynq_driver.schemes.sm2.ciphertexts import (
    CIPHERTEXT_FORMATS,
    Parts,
    choose_layout,
    join,
    split,
)
from pynq_driver.schemes.weierstrass import Scalar, Weierstrass


class Sm2Encryption:
    """The `EncryptionScheme` of SM2's curve. A ciphertext has one of three formats."""

    def encrypt(
        self, runner: Runner, family: Weierstrass, public: Point, message: bytes, format: str | None
    ) -> bytes:
        """Give the ephemeral point, the masked message and its hash."""
        curve, layout = family.curve, choose_layout(format)
        if not message:
            raise InvalidArgument("SM2 cannot encrypt an empty message")
        with runner.supervisor.call():
            while True:
                k = family.random_secret(runner)
                shared = pack_point(curve, k.times(public))
                if c2 := _masked(shared, message):
                    return join(curve, Parts(k.public(), c2, _check_value(shared, message)), layout)

    def decrypt(self, secret: Scalar, ciphertext: bytes, format: str | None) -> bytes:
        """Give the message, or raise `InvalidCiphertext`."""
        layout = choose_layout(format)
        with secret.runner.supervisor.call():
            if message := _opened(secret, ciphertext, layout):
                return message
            for other in CIPHERTEXT_FORMATS:
                if other != layout and _opened(secret, ciphertext, other):
                    raise InvalidCiphertext(f"the ciphertext's format is {other}, not {layout}")
        raise InvalidCiphertext("the ciphertext was altered, or is for another key")


ENCRYPTION = Sm2Encryption()


def _opened(secret: Scalar, ciphertext: bytes, layout: str) -> bytes | None:
    if (parts := split(secret.curve, ciphertext, layout)) is None:
        return None
    shared = pack_point(secret.curve, secret.times(parts.c1))
    message = _masked(shared, parts.c2)
    if message and hmac.compare_digest(_check_value(shared, message), parts.c3):
        return message
    return None


def _masked(shared: bytes, data: bytes) -> bytes | None:
    """None if the mask is all zeros, which the standard forbids."""
    mask = np.frombuffer(derive(load_hash("sm3"), shared, len(data)), np.uint8)
    return (mask ^ np.frombuffer(data, np.uint8)).tobytes() if mask.any() else None


def _check_value(shared: bytes, message: bytes) -> bytes:
    half = len(shared) // 2
    return load_hash("sm3").digest(shared[:half] + message + shared[half:])

"""The calls that a campaign strikes, each with what another library expects of it."""

import hashlib
import random
from collections.abc import Callable
from typing import Any, NamedTuple

from pynq_driver.device import Device, connect
from pynq_driver.errors import InvalidSignature
from pynq_driver.measure.faults.judges import draw_judge

BATCH = 3
_SIGNING = ("sign", "sign_many", "verify", "verify_forgery", "verify_many")
_EXCHANGING = ("exchange", "exchange_many", "encrypt", "decrypt")
_ON_POINTS = ("multiply", "add")


class Call(NamedTuple):
    """A call with its arguments in place, and the test of what it gives."""

    run: Callable[[], Any]
    is_right: Callable[[Any], bool]


def call_names(curve: str) -> tuple[str, ...]:
    """List the methods of `Calls` that a curve has."""
    names = {
        "X25519": _EXCHANGING,
        "Ed25519": _SIGNING,
        "SM2": (*_SIGNING, "encrypt", "decrypt"),
    }
    return "public_key", *names.get(curve, (*_SIGNING, *_EXCHANGING, *_ON_POINTS, "recover"))


class Calls:
    """Calls on one random key of a device, with random messages and peers."""

    def __init__(self, device: Device, curve: str, draw: random.Random) -> None:
        self._device, self._curve = device, curve
        self._judge, *self._peers = (draw_judge(curve, draw) for _ in range(1 + BATCH))
        self._messages = [draw.randbytes(draw.randrange(1, 56)) for _ in range(BATCH)]
        self._key: Any = device.private_key(curve, self._judge.private)
        self._public: Any = device.public_key(curve, self._judge.public)
        self._twin: Any = connect("software").private_key(curve, self._judge.private)
        self._layout = {"format": "c1c3c2"} if curve == "SM2" else {}
        self._options = {"Ed25519": {}, "SM2": {"format": "raw"}}.get(
            curve, {"format": "raw", "hash": "sha256"}
        )

    def public_key(self) -> Call:
        """Derive the public key, with a key object that has not done so before."""

        def run() -> bytes:
            return (
                self._device.private_key(self._curve, self._judge.private).public_key().to_bytes()
            )

        return _expecting(run, self._judge.public)

    def sign(self) -> Call:
        """Sign a message."""
        message = self._messages[0]
        return Call(
            lambda: self._key.sign(message, **self._options),
            lambda found: self._judge.accepts(found, message),
        )

    def sign_many(self) -> Call:
        """Sign a batch."""
        return Call(
            lambda: self._key.sign_many(self._messages, **self._options),
            lambda found: all(map(self._judge.accepts, found, self._messages)),
        )

    def verify(self, forged: bool = False) -> Call:
        """Verify a signature. The result is the verdict."""
        signature, message = self._signed(self._messages[0], forged)

        def run() -> bool:
            try:
                self._public.verify(signature, message, **self._options)
            except InvalidSignature:
                return False
            return True

        return _expecting(run, self._judge.accepts(signature, message))

    def verify_forgery(self) -> Call:
        """Verify a signature that is wrong in one bit."""
        return self.verify(forged=True)

    def verify_many(self) -> Call:
        """Verify a batch whose second signature is forged."""
        pairs = [self._signed(message, at == 1) for at, message in enumerate(self._messages)]
        return _expecting(
            lambda: self._public.verify_many(*zip(*pairs, strict=True), **self._options),
            [self._judge.accepts(*pair) for pair in pairs],
        )

    def recover(self) -> Call:
        """Find the public key from a signature."""
        digest = hashlib.sha256(self._messages[0]).digest()
        signature = self._twin.sign_digest(digest, format="recoverable")
        return _expecting(
            lambda: self._device.recover(self._curve, signature, digest).to_bytes(),
            self._judge.public,
        )

    def exchange(self) -> Call:
        """Find the secret that is shared with a peer."""
        peer = self._peers[0].public
        return _expecting(lambda: self._key.exchange(peer), self._judge.exchange(peer))

    def exchange_many(self) -> Call:
        """Find the secrets that are shared with a batch of peers."""
        peers = [peer.public for peer in self._peers]
        secrets = list(map(self._judge.exchange, peers))
        return _expecting(lambda: self._key.exchange_many(peers), secrets)

    def encrypt(self) -> Call:
        """Encrypt a message."""
        message = self._messages[0]
        return Call(
            lambda: self._public.encrypt(message, **self._layout),
            lambda found: self._judge.decrypt(found) == message,
        )

    def decrypt(self) -> Call:
        """Decrypt a message."""
        ciphertext = self._twin.public_key().encrypt(self._messages[0], **self._layout)
        return _expecting(
            lambda: self._key.decrypt(ciphertext, **self._layout), self._judge.decrypt(ciphertext)
        )

    def multiply(self) -> Call:
        """Multiply a point."""
        judge: Any = self._judge
        point = judge.times(judge.point)
        return _expecting(
            lambda: self._device.multiply(self._curve, judge.private, point), judge.times(point)
        )

    def add(self) -> Call:
        """Add two points."""
        judge: Any = self._judge
        point = judge.times(judge.point)
        return _expecting(
            lambda: self._device.add(self._curve, judge.point, point), judge.plus(point)
        )

    def _signed(self, message: bytes, forged: bool) -> tuple[bytes, bytes]:
        signature = bytearray(self._twin.sign(message, **self._options))
        signature[-8] ^= forged
        return bytes(signature), message


def _expecting(run: Callable[[], Any], expected: Any) -> Call:
    return Call(run, lambda found: found == expected)

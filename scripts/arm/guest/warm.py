"""Counts warm calls, ours and pyca's. Usage: warm.py [--profile] ITEMS CURVE:[ROAD.]WORK..."""

import hashlib
import os
import sys
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import openssl
import pynq  # noqa: F401 (as on a board, it is there before `connect`)
from counting import EMPTY, count, count_by_function
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature

import pynq_driver as ecc
from pynq_driver.device.service import link
from pynq_driver.server.audit import Audit
from pynq_driver.server.server import Server
from pynq_driver.server.sockets import listening
from pynq_driver.server.store import KeyStore

MESSAGE = bytes(range(64))
CURVES = {
    "P-256": (ec.SECP256R1(), hashes.SHA256()),
    "secp256k1": (ec.SECP256K1(), hashes.SHA256()),
    "P-384": (ec.SECP384R1(), hashes.SHA384()),
}
DISTINCT = 6
"""A batch's checked inputs repeat after so many, as the core replays one group's answers."""


class Work:
    """Each public method gives our call, a check of its result, and pyca's call for one item."""

    def __init__(self, device, curve, items):
        self.curve, self.hash = CURVES[curve]
        self.ecdsa, self.items = ec.ECDSA(self.hash), items
        self.theirs = ec.generate_private_key(self.curve)
        self.their_public, self.their_peer = self.theirs.public_key(), self._new_peer()
        self.key = device.private_key(curve, self.theirs.private_numbers().private_value)
        self.public = device.public_key(curve, encoded(self.their_public))
        self.peer = device.public_key(curve, encoded(self.their_peer))
        self.signature = self._sign()
        self.messages = [index.to_bytes(len(MESSAGE), "big") for index in range(items)]

    def serve(self, device, road, running):
        """Go on as the client of a service, whose thread is counted with this one."""
        path, curve = os.path.abspath("socket"), self.key.curve
        listener = running.enter_context(listening(path))
        folder = Path(running.enter_context(TemporaryDirectory()))
        (folder / "key.pem").touch(0o600)
        (folder / "key.pem").write_bytes(self.key.to_pem())
        audit = running.enter_context(closing(Audit(folder / ".audit")))
        server = Server(device, KeyStore(folder), audit, 10**7, 1, listener)
        running.callback(server.close)
        thread = threading.Thread(target=server.run)
        thread.start()
        running.callback(thread.join)
        running.callback(server.stop)
        if road == "pkcs11":
            self.key = openssl.token_key(path, "key", running)
            return
        client = running.enter_context(ecc.connect("service", address=path))
        d = self.theirs.private_numbers().private_value
        self.key = client.key("key") if road == "named" else client.private_key(curve, d)
        self.public = client.public_key(curve, self.public)

    def sign(self):
        return lambda: self.key.sign(MESSAGE), self._accept, self._sign

    def evp_sign(self):
        """OpenSSL's own count stands in for pyca's."""
        digest = hashlib.new(self.hash.name, MESSAGE).digest()
        forms = serialization.Encoding.DER, serialization.PrivateFormat.PKCS8
        own = openssl.own_key(self.theirs.private_bytes(*forms, serialization.NoEncryption()))
        return openssl.signer(self.key, digest), self._accept, openssl.signer(own, digest)

    def adapter(self):
        adapted = self.key.to_cryptography()
        return lambda: adapted.sign(MESSAGE, self.ecdsa), self._accept, self._sign

    def verify(self):
        # Each raises on a signature that is not valid.
        return lambda: self.public.verify(self.signature, MESSAGE), lambda _: True, self._verify

    def exchange(self):
        secret = self._exchange()
        return lambda: self.key.exchange(self.peer), secret.__eq__, self._exchange

    def sign_many(self):
        def check(signatures):
            return len(signatures) == self.items and self._accept(signatures[0], self.messages[0])

        return lambda: self.key.sign_many(self.messages), check, self._sign

    def sign_array(self):
        digests = np.random.default_rng(0).integers(0, 256, (self.items, self.hash.digest_size))
        digests = digests.astype(np.uint8)
        return lambda: self.key.sign_array(digests), lambda rows: rows.any(1).all(), self._sign

    def verify_many(self):
        messages = self._cycled(self.messages[:DISTINCT])
        signatures = self._cycled(list(map(self._usual_signature, messages[:DISTINCT])))
        return lambda: self.public.verify_many(signatures, messages), all, self._verify

    def exchange_many(self):
        keys = [self.their_peer, *(self._new_peer() for _ in range(DISTINCT - 1))]
        peers, secret = self._cycled(list(map(encoded, keys))), self._exchange()
        return lambda: self.key.exchange_many(peers), lambda got: got[0] == secret, self._exchange

    def _usual_signature(self, message):
        """One in 85 has a zero at an end, and is slow to decode. Here it would be one in six."""
        size = self.key.curve.order_bytes
        while True:
            signature = self.theirs.sign(message, self.ecdsa)
            r, s = (each.to_bytes(size, "big") for each in decode_dss_signature(signature))
            if r[0] and s[0] and s[-1]:
                return signature

    def _cycled(self, values):
        """Equal bytes, but each an object of its own."""
        return [bytes(bytearray(values[index % DISTINCT])) for index in range(self.items)]

    def _accept(self, signature, message=MESSAGE):
        return self.their_public.verify(signature, message, self.ecdsa) is None

    def _sign(self):
        return self.theirs.sign(MESSAGE, self.ecdsa)

    def _verify(self):
        return self.their_public.verify(self.signature, MESSAGE, self.ecdsa)

    def _exchange(self):
        return self.theirs.exchange(ec.ECDH(), self.their_peer)

    def _new_peer(self):
        return ec.generate_private_key(self.curve).public_key()


def encoded(key):
    forms = serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
    return key.public_bytes(*forms)


def until_the_service_waits(call):
    """What the service does after it has replied must be counted too."""

    def whole():
        result = call()
        time.sleep(0.1)
        return result

    return whole


def count_row(device, row, items, profile, running):
    curve, name = row.split(":")
    road, _, name = name.rpartition(".")
    work = Work(device, curve, items)
    if road:
        work.serve(device, road, running)
    ours, check, theirs = getattr(work, name)()
    ours = until_the_service_waits(ours) if road else ours
    batch = name.endswith(("_many", "_array"))
    # Python 3.11 specialises a function once it has run eight times.
    for _ in range(1 if batch else 9):
        ours()
    if profile:
        return count_by_function(ours)
    for _ in range(3 if batch else 5):
        if not check(count(f"{row} ours", ours)):
            sys.exit(f"{row} gave a wrong result")
    for _ in range(5):
        count(f"{row} pyca", theirs)


def main(profile, items, rows):
    count(EMPTY, lambda: None)
    # Two processes would not wake to ask each other for the interpreter's lock.
    sys.setswitchinterval(60)
    # Nor would a client on a board wait so long that it looks for the service's heartbeat.
    link._POLL_SECONDS = 600
    with ecc.connect("board") as device:
        for row in rows:
            with ExitStack() as running:
                count_row(device, row, items, profile, running)


arguments = [each for each in sys.argv[1:] if each != "--profile"]
main("--profile" in sys.argv, int(arguments[0]), arguments[1:])

"""Bitcoin's Schnorr signatures (BIP-340), as a scheme of your own.

    python docs/examples/bip340.py [BACKEND]

All arithmetic on the key and the nonce runs on the core, in constant time. The host hashes, and the
BIP puts a hash between each step and the next, so a signature takes three jobs and a verification.
"""

import hashlib
import os
import sys

import pynq_driver as ecc

CURVE = ecc.CurveGroup("secp256k1")
G = CURVE.generator


def for_even_y(scalar, y):
    """Give the scalar or its opposite: the one whose multiple of G has an even y."""
    return ecc.select(y.bit(0), -scalar, scalar)


@ecc.program(CURVE)
def key_point(d: ecc.PrivateKey):
    point = d * G
    return point, ecc.twice(lambda: for_even_y(d, point.y).residue())


@ecc.program(CURVE, secret=True)
def nonce_point(k: ecc.Scalar):
    return k * G


@ecc.program(CURVE)
def answer(d: ecc.PrivateKey, key_y: ecc.Word, k: ecc.Scalar, nonce_y: ecc.Word, e: ecc.Scalar):
    return ecc.twice(lambda: (for_even_y(k, nonce_y) + e * for_even_y(d, key_y)).residue())


@ecc.program(CURVE)
def check(key_x: ecc.Word, r: ecc.Word, s: ecc.Word, e: ecc.Scalar):
    """Fails unless s * G - e * P has an x of r and an even y."""
    ecc.fault_if(CURVE.scalars(s).residue() != s)
    found = s * G - e * CURVE.decompress(key_x, odd=False)
    ecc.fault_if(found.y.bit(0) | (found.x != r))


def public_key(device, secret):
    """Give the 32-byte public key of a 32-byte secret."""
    return encoded(key_point(device, private_key(device, secret))[0])


def sign(device, secret, message, aux):
    """Give the 64-byte signature of a message. `aux` is 32 fresh random bytes."""
    if len(aux) != 32:
        raise ValueError("aux is 32 bytes")
    key = private_key(device, secret)
    key_x, key_y, even_key = key_point(device, key)
    public = encoded(key_x)
    hidden = bytes(a ^ b for a, b in zip(encoded(even_key), tagged("aux", aux), strict=True))
    k = number(tagged("nonce", hidden + public + message))
    r, nonce_y = nonce_point(device, k)
    e = number(tagged("challenge", encoded(r) + public + message))
    signature = encoded(r) + encoded(answer(device, key, key_y, k, nonce_y, e))
    if not verify(device, public, message, signature):
        raise ecc.HardwareError("a signature was made that does not verify; it was withheld")
    return signature


def verify(device, public, message, signature):
    """Say whether a signature is valid."""
    if len(public) != 32 or len(signature) != 64:
        return False
    r, s = signature[:32], signature[32:]
    e = tagged("challenge", bytes(r) + public + message)
    try:
        check(device, *map(number, (public, r, s, e)))
    except ecc.ProgramFault:
        return False
    return True


def private_key(device, secret):
    if len(secret) != 32:
        raise ValueError("a secret is 32 bytes")
    return device.private_key("secp256k1", number(secret))


def tagged(tag, data):
    prefix = hashlib.sha256(f"BIP0340/{tag}".encode()).digest()
    return hashlib.sha256(prefix + prefix + data).digest()


def number(data):
    return int.from_bytes(data, "big")


def encoded(value):
    return value.to_bytes(32, "big")


if __name__ == "__main__":
    with ecc.connect(*sys.argv[1:2] or ["model"]) as device:
        secret = os.urandom(32)
        public = public_key(device, secret)
        print(f"public key {public.hex()}, in {device.last_run.cycles:,} cycles")
        print(f"signature  {sign(device, secret, b'hello', os.urandom(32)).hex()}")

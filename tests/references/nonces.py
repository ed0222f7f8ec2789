"""The nonces of docs/development/nonces.md, from `hmac` and `hashlib` alone."""

import hashlib
import hmac


def nonce(scheme, curve, d, z, ticket):
    """`z` is the number that is signed, and `ticket` the 32 bytes that the job was given."""
    bits = curve.order.bit_length()
    key = d.to_bytes(-(-bits // 8), "big")
    numbers = " ".join(f"{n:x}" for n in (curve.p, curve.a, curve.b, *curve.generator, curve.order))
    message = (
        f"pynq-ecc nonces 3 {scheme}".encode().ljust(32, b"\0")
        + hashlib.sha256(numbers.encode()).digest()
        + z.to_bytes(32 if bits <= 256 else 96, "big")
        + ticket[:23]
    )
    stream = hmac.digest(key, message, "sha256")

    block = (key if len(key) <= 64 else hashlib.sha256(key).digest()).ljust(64, b"\0")
    inner = hashlib.sha256(bytes(byte ^ 0x36 for byte in block) + message).digest()
    while 8 * len(stream) < bits + 64:
        number = bytes([len(stream) // 32])
        stream += hashlib.sha256(bytes(byte ^ 0x5C for byte in block) + inner + number).digest()
    return int.from_bytes(stream, "big") % curve.order


def padded(message, blocks):
    """A message as a job takes it: SHA-256's padding, then blocks of zeros."""
    whole = (
        message + b"\x80" + bytes(-(len(message) + 9) % 64) + (8 * len(message)).to_bytes(8, "big")
    )
    return whole.ljust(64 * blocks, b"\0")


def halves(data):
    return [int.from_bytes(data[at : at + 32], "big") for at in range(0, len(data), 32)]

"""A client that checks every answer. Usage: soak_client.py SEED CALLS.

Each has a key and inputs of its own, so a result that was meant for another is a wrong one.
"""

import random
import sys

import pynq_driver as ecc

# Found by counting points. Its order is prime, and large enough that a wrong answer shows.
CURVE = ecc.Curve(p=65521, a=1, b=80, generator=(2, 11783), order=65437)
NAMED_SCALAR = 12345
SUM = ".modulus {p}\n.input x, y\n.output z\nMUL z, x, y\nADD z, z, {own}\n"


def added(first, second):
    """The chord and tangent. python-ecdsa would take a level tangent for infinity."""
    if first is None or second is None:
        return first or second
    (x, y), (u, v), p = first, second, CURVE.p
    if x == u and (y + v) % p == 0:
        return None
    slope = (3 * x * x + CURVE.a) * pow(2 * y, -1, p) if x == u else (v - y) * pow(u - x, -1, p)
    across = (slope * slope - x - u) % p
    return across, (slope * (x - across) - y) % p


def times(k):
    total = None
    for digit in f"{k:b}":
        total = added(added(total, total), CURVE.generator if digit == "1" else None)
    return total


def is_signature(raw, digest, d):
    """ECDSA's equation, for the one who knows d."""
    n = CURVE.order
    r, s = int.from_bytes(raw[:2], "big"), int.from_bytes(raw[2:], "big")
    k = (int.from_bytes(digest, "big") + r * d) * pow(s, -1, n) % n
    return times(k)[0] % n == r


def make_calls(seed, calls):
    draw, device = random.Random(seed), ecc.connect("service")

    def scalar():
        return draw.randrange(1, CURVE.order)

    d = scalar()
    keys = [(device.private_key(CURVE, d), d), (device.key("small"), NAMED_SCALAR)]
    program = ecc.assemble(SUM.format(p=CURVE.p, own=d % CURVE.p))
    print("started", flush=True)
    sys.stdin.read()  # All begin together, when it is closed.
    for _ in range(calls):
        (key, secret), k, digest = draw.choice(keys), scalar(), draw.randbytes(2)
        match draw.randrange(7):
            case 0 | 1:
                assert is_signature(key.sign_digest(digest, format="raw"), digest, secret)
            case 2:
                assert key.exchange(times(k)) == times(k * secret)[0].to_bytes(2, "big")
            case 3:
                ks = [scalar() for _ in range(draw.randrange(2, 9))]
                expected = [times(each * secret)[0].to_bytes(2, "big") for each in ks]
                assert key.exchange_many(map(times, ks)) == expected
            case 4:
                assert program(device, k % CURVE.p, 7) == (7 * k + d) % CURVE.p
            case 5:
                assert device.multiply(CURVE, k, CURVE.generator) == times(k)
            case 6:
                assert device.multiply(CURVE, k, CURVE.generator, method="naf") == times(k)


if __name__ == "__main__":
    make_calls(*map(int, sys.argv[1:]))

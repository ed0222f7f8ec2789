"""A client that checks every answer. Usage: soak_client.py SEED CALLS.

Each has a key and inputs of its own, so a result that was meant for another is a wrong one.
"""

import random
import sys

import pynq_driver as ecc
from tests.references.affine import multiple

# Found by counting points. Its order is prime, and large enough that a wrong answer shows.
CURVE = ecc.Curve(p=65521, a=1, b=80, generator=(2, 11783), order=65437)
NAMED_SCALAR = 12345
SUM = ".modulus {p}\n.input x, y\n.output z\nMUL z, x, y\nADD z, z, {own}\n"


def times(k, point=CURVE.generator):
    return multiple(CURVE.p, CURVE.a, k, point)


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

"""The judges of the exercises on keys, curves, methods, partitions, cores and protocols."""

import base64
import json
import math
import random
from collections.abc import Mapping
from itertools import count, pairwise, product
from typing import Any

from overlay.areas import AREAS
from pynq_driver.common.named_cores import PAPERS
from pynq_driver.crypto.curves import get_curve
from pynq_driver.crypto.curves.checks import add_points
from pynq_driver.crypto.keys import PublicKey
from pynq_driver.crypto.schemes.elgamal import ElGamal
from pynq_driver.device import Device, connect
from pynq_driver.engine.supervisor import BusCost
from pynq_driver.engine.supervisor.run import Run
from pynq_driver.errors import InvalidArgument, InvalidSignature
from pynq_driver.measure.bench.methods import inversions_and_products
from pynq_driver.scheduler import Schedule
from pynq_driver.scheduler.steps import Action
from pynq_driver.teach.cores import speeds
from pynq_driver.teach.exercises import (
    Wrong,
    call,
    exercise,
    expect,
    is_whole,
    real,
    shown,
    type_slip,
    whole,
)
from pynq_driver.teach.measuring import measured
from pynq_driver.teach.partitions import priced
from pynq_driver.teach.scalars import counted, operations
from pynq_driver.teach.toy import TOY, points_of

_BATCH_BUS_CALLS = 5
_SOFTWARE_SECONDS = 10e-3
"""What exercise 5.1 assumes, since a measured time would change its answer with each run."""


def _host() -> Device:
    return connect("software")


def _toy_sum(first: Any, second: Any) -> Any:
    return add_points(first, second, TOY.p, TOY.a)


def _point(point: Any) -> tuple[int, int]:
    """A student's pair of numbers, if it can be a point of the toy curve's plane."""
    if not isinstance(point, tuple | list) or len(point) != 2:
        raise Wrong(f"A point is a pair (x, y), and this is {shown(point)}.{type_slip(point, 0)}")
    x, y = whole(point[0], "x"), whole(point[1], "y")
    if not (0 <= x < TOY.p and 0 <= y < TOY.p):
        raise Wrong(f"({x}, {y}) must be reduced modulo 23, so that both numbers lie in 0..22.")
    return x, y


def _check_on_curve(x: int, y: int) -> None:
    if not TOY.contains((x, y)):
        left, right = y * y % TOY.p, (x**3 + TOY.a * x + TOY.b) % TOY.p
        raise Wrong(
            f"({x}, {y}) is not on the curve: modulo 23, y² is {left} and x³ + x + 4 is {right}."
        )


def _power_slip(value: int) -> str:
    # Only the value arrives, so this can but guess at what was typed.
    return " Did you type ^? In Python, ^ is not a power: write **." * (value.bit_length() < 10)


@exercise(
    "1.1",
    'Start with key = device.generate_key("P-384"). The answers are key.public_key() and '
    'key.sign(b"I was here", format="raw").',
)
def _raw_signature(public: Any, signature: Any) -> str:
    if not isinstance(public, PublicKey):
        brackets = " Are the brackets after public_key missing?" * callable(public)
        raise Wrong(
            f"The first answer must be a public key, not {type(public).__name__}.{brackets}"
        )
    if public.curve.name != "P-384":
        raise Wrong(f"The key is on {public.curve.name}, and should be on P-384.")
    if not isinstance(signature, bytes):
        raise Wrong(f"The signature must be bytes, not {type(signature).__name__}.")
    if len(signature) != (wanted := 2 * public.curve.order_bytes):
        raise Wrong(
            f"The signature has {len(signature)} bytes. A raw one by a P-384 key, with r and s "
            f"side by side, has {wanted}: check both the format and the key that signed."
        )
    try:
        _host().public_key("P-384", public.point).verify(signature, b"I was here", format="raw")
    except InvalidSignature:
        raise Wrong('It is not this key\'s signature of b"I was here".') from None
    return "Software, which never saw your private key, accepts it."


@exercise(
    "1.2",
    "public.verify_many(signatures, messages) gives True or False for each message. Go through "
    "that with enumerate, and keep the positions where it is False.",
)
def _altered_messages(altered: Any) -> None:
    key = _host().generate_key("P-256")
    signed = [b"reading %d" % number for number in range(6)]
    signatures = key.sign_many(signed)
    for changed in ([1, 4], [], [0, 2, 5]):
        messages = [each + b"!" * (at in changed) for at, each in enumerate(signed)]
        given = f"six messages with {changed or 'none'} altered"
        expect(call(altered, key.public_key(), signatures, messages, given=given), changed, given)


@exercise("2.1", "Find each y in range(23) for which y**2 % 23 == (8**3 + 8 + 4) % 23.")
def _points_of_a_column(points: Any) -> None:
    if not isinstance(points, tuple | list | set) or any(map(is_whole, points)):
        raise Wrong(f"The answer must be a list of (x, y) pairs, and is {shown(points)}.")
    for x, y in (found := set(map(_point, points))):
        if x != 8:
            raise Wrong(f"({x}, {y}) has x = {x}, and should have x = 8.")
        _check_on_curve(x, y)
    if len(found) < (wanted := sum(x == 8 for x, _ in points_of(TOY))):
        raise Wrong(
            f"A point is missing: you have {len(found)} of {wanted}. If y is a square root, "
            "so is 23 - y."
        )


@exercise(
    "2.2",
    "The slope is s = (3 - 11) * pow(7 - 1, -1, 23). Then x = (s**2 - 1 - 7) % 23, and "
    "y = (s * (1 - x) - 11) % 23.",
)
def _sum_by_hand(total: Any) -> None:
    total, expected = _point(total), _toy_sum((1, 11), (7, 3))
    _check_on_curve(*total)
    if total == TOY.negate(expected):
        raise Wrong(f"{total} is the line's third point, and the sum is its mirror image.")
    if total != expected:
        raise Wrong(f"{total} is on the curve, but its mirror image is not on the line.")


@exercise(
    "2.3",
    "Take infinity first, then opposite points, then the tangent, then the chord. In the "
    "tangent's slope a is 1, and to divide by n you multiply by pow(n, -1, 23).",
)
def _group_law(add: Any) -> str:
    points = [*points_of(TOY), None]
    # Chords come first, since most students write that case first.
    pairs = sorted(product(points, repeat=2), key=lambda pair: not _is_chord(*pair))
    for first, second in pairs:
        given = f"{first} + {second}"
        expect(call(add, first, second, given=given), _toy_sum(first, second), given, modulus=TOY.p)
    return f"All {len(pairs)} sums agree."


def _is_chord(first: Any, second: Any) -> bool:
    return bool(first and second) and first[0] != second[0]


@exercise("2.4", "Try each d in range(1, 29), until device.multiply(toy, d, (4, 7)) == (18, 9).")
def _logarithm(d: Any) -> None:
    if not 0 < whole(d) < TOY.order:
        raise Wrong(f"A private key lies in 1..28, and yours is {shown(d)}.")
    if (found := _host().multiply(TOY, d, TOY.generator)) != (18, 9):
        raise Wrong(f"{d}G is {found}, and it should be (18, 9).")


@exercise(
    "4.1",
    "While k is not 0, the next digit is 2 - k % 4 if k is odd, and 0 if it is even. Go on with "
    "(k - digit) // 2.",
)
def _non_adjacent_form(naf: Any) -> None:
    for k in [*range(1, 300), 3**160]:
        digits = call(naf, k)
        if not isinstance(digits, list | tuple):
            raise Wrong(
                f"For {k} it gives {shown(digits)}, and it should give a list of digits."
                f"{type_slip(digits, [])}"
            )
        gives = f"For {shown(k)} it gives {shown(digits)}"
        if odd := [each for each in digits if not is_whole(each)]:
            raise Wrong(f"{gives}, and digits are whole numbers.{type_slip(odd[0], 0)}")
        if not set(digits) <= {-1, 0, 1}:
            raise Wrong(f"{gives}, and the only digits are -1, 0 and 1.")
        if (worth := sum(digit << at for at, digit in enumerate(digits))) != k:
            raise Wrong(f"{gives}, which lowest digit first is worth {shown(worth)}.")
        if any(low and high for low, high in pairwise(digits)):
            raise Wrong(f"{gives}, where two neighbours are both non-zero.")


@exercise(
    "4.2", "The NAF of 0b11 is 1, 0, -1: one digit longer, and no sparser. Put zeros after it."
)
def _naf_can_lose(k: Any) -> str:
    if whole(k) < 0 or int(k).bit_length() != 16:
        raise Wrong(
            f"k must have exactly 16 bits (32768 to 65535), and is {shown(k)}.{_power_slip(int(k))}"
        )
    naf, binary = (
        Schedule.of(get_curve("P-256"), [int(k)], None, method=method).steps
        for method in ("naf", "binary-lr")
    )
    found = f"naf takes {counted(naf)}, and binary-lr {counted(binary)}."
    if operations(naf).total() <= operations(binary).total():
        raise Wrong(f"{found} The first should be more in all.")
    return found


@exercise("4.3", "Write D + A / 2 for both systems with M = 1, set them equal, and solve for I.")
def _break_even_inversion(answer: Any) -> None:
    ratio = real(answer)

    def cost(system: str) -> float:
        doubling, addition = (
            inversions * ratio + products
            for action in (Action.DOUBLE, Action.ADD)
            for inversions, products in [
                inversions_and_products(get_curve("P-256"), system, action)
            ]
        )
        return doubling + addition / 2

    if not math.isclose(cost("affine"), cost("jacobian"), abs_tol=0.1):
        raise Wrong(
            f"With I = {ratio:g}M, a bit costs {cost('affine'):g}M in affine coordinates "
            f"and {cost('jacobian'):g}M in Jacobian ones. The two should be equal."
        )


@exercise(
    "5.1",
    'With run = runs["point"], solve run.breakdown.compute + run.bus_calls * price = 0.010.',
)
def _break_even_price(runs: Mapping[str, Run], answer: Any) -> str:
    price = real(answer)
    if not math.isclose(ours := priced(runs["point"], price), _SOFTWARE_SECONDS, rel_tol=0.01):
        raise Wrong(
            f"At {price:.3g} seconds a call, point takes {ours * 1e3:.4g} ms, and it should take "
            f"{_SOFTWARE_SECONDS * 1e3:g} ms."
        )
    return (
        f"That is {price * 1e6:.3g} µs, where Python on a board pays about {BusCost.call * 1e6:g}."
    )


@exercise(
    "5.2",
    'Raise n from 1 until device.profile("sign", "P-256", jobs=n).cycles is more than '
    "5 * 30 * device.core.clock_mhz.",
)
def _smallest_batch(answer: Any, device: Device | None = None) -> None:
    jobs, device = whole(answer), device or connect("model")
    assert device.core is not None
    bus = round(_BATCH_BUS_CALLS * BusCost.call * device.core.clock_mhz * 1e6)
    least = next(n for n in count(1) if device.profile("sign", "P-256", jobs=n).cycles > bus)
    if not 0 < jobs <= 100 * least:
        raise Wrong(f"The answer is a small number of signatures, and yours is {shown(jobs)}.")
    cycles = device.profile("sign", "P-256", jobs=jobs).cycles
    found = f"A batch of {jobs} takes the core {cycles:,} cycles, and the bus as long as {bus:,}."
    if jobs < least:
        raise Wrong(f"{found} So the bus still takes longer than the core.")
    if jobs > least:
        raise Wrong(f"{found} A smaller batch already keeps the core busy for longer than the bus.")


@exercise("6.1", "In the first table, multiply LUTs by ms in each row that names a paper.")
def _area_times_time(core: Any) -> None:
    products = {name: AREAS[name].luts * speeds()[name].seconds for name in PAPERS.values()}
    if not isinstance(core, str) or core not in products:
        names = ", ".join(map(repr, products))
        raise Wrong(f"The answer must be one of {names}, and is {shown(core)}.")
    if (excess := products[core] / min(products.values())) > 1:
        raise Wrong(f"The product of {core} is {excess:.1f} times the smallest.")


@exercise(
    "6.2",
    "nist adds once for each non-zero digit of the NAF. 2**255 has one such digit, and in "
    'int("10" * 128, 2) every second digit is one.',
)
def _time_shows_the_scalar(quick: Any, slow: Any) -> str:
    curve, scalars = get_curve("P-256"), [whole(k, "A scalar") for k in (quick, slow)]
    for k in scalars:
        if not 1 << 255 <= k < curve.order:
            raise Wrong(
                f"Both scalars must have 256 bits and lie below the order, and one is {shown(k)}."
                f"{_power_slip(k)}"
            )

    def cycles(core: str) -> list[int]:
        with connect("model", core) as device:
            return [measured(device, curve, k, curve.generator).cycles or 0 for k in scalars]

    few, many = cycles("nist")
    found = f"They take {few:,} and {many:,} cycles on nist"
    if many < 1.4 * few:
        raise Wrong(f"{found}, a ratio of {many / few:.2f} where 1.4 is wanted.")
    return "{}, and {:,} and {:,} on fast.".format(found, *cycles("fast"))


@exercise(
    "8.1",
    "Subtracting the two equations for s removes d, so k = (z1 - z2) * pow(s1 - s2, -1, n). "
    "Then solve s1 * k = z1 + r * d for d, modulo n.",
)
def _repeated_nonce(recover: Any) -> str:
    draw = random.Random(0).randrange
    for curve in (TOY, get_curve("P-256")):
        n = curve.order
        d, k, z1, z2 = (5, 3, 10, 20) if curve is TOY else (draw(1, n) for _ in range(4))
        point = _host().multiply(curve, k, curve.generator)
        assert point is not None
        r = point[0] % n
        s1, s2 = ((z + r * d) * pow(k, -1, n) % n for z in (z1, z2))
        given = f"two signatures on the {curve.name} curve"
        expect(call(recover, n, r, s1, z1, s2, z2, given=given), d, given, modulus=n)
    return "It finds a P-256 key from two signatures."


@exercise(
    "8.2", "The second point is M + kQ, so add G to it: device.add(toy, pair[1], toy.generator)."
)
def _malleable_ciphertext(alter: Any) -> None:
    scheme = ElGamal(TOY, tries=2)
    for d, k, message in ((5, 3, (13, 11)), (11, 7, (1, 12)), (20, 9, (15, 6))):
        key = _host().private_key(TOY, d)
        pair = call(alter, scheme.encrypt_point(key.public_key(), message, k=k))
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise Wrong(
                f"It gives {shown(pair)}, and it should give two points.{type_slip(pair, ())}"
            )
        try:
            found = scheme.decrypt_point(key, (pair[0], pair[1]))
        except InvalidArgument as error:
            raise Wrong(f"{pair} does not decrypt: {error}.") from None
        if found != (wanted := _toy_sum(message, TOY.generator)):
            raise Wrong(f"For M = {message} yours decrypts to {found}, and M + G is {wanted}.")


@exercise(
    "8.3",
    'body, _, tail = token.rpartition(b".") splits it. Then public.verify(decode(tail), body, '
    'format="raw") raises ecc.InvalidSignature if the signature is wrong.',
)
def _token_checker(is_genuine: Any) -> None:
    def encoded(data: bytes) -> bytes:
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    def body(**claims: str) -> bytes:
        parts = {"alg": "ES256", "typ": "JWT"}, claims
        return b".".join(encoded(json.dumps(part).encode()) for part in parts)

    key, other = (_host().generate_key("P-256") for _ in range(2))
    signed = body(sub="guest")
    cases = (
        ("a genuine token", signed, key, True),
        ("a token with altered claims", body(sub="admin"), key, False),
        ("another key's token", signed, other, False),
    )
    for name, sent, signer, genuine in cases:
        token = sent + b"." + encoded(signer.sign(signed, format="raw"))
        expect(call(is_genuine, token, key.public_key(), given=name), genuine, name)

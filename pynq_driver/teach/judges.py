"""The judges of the exercises on keys, curves, methods, partitions, cores and protocols."""

import base64
import json
import math
import random
from collections.abc import Mapping
from itertools import count, pairwise, product
from typing import Any

from pynq_driver.cores import PAPERS
from pynq_driver.curves import get_curve
from pynq_driver.curves.checks import add_points
from pynq_driver.device import Device, connect
from pynq_driver.errors import InvalidArgument, InvalidSignature
from pynq_driver.keys import PublicKey
from pynq_driver.keys.elgamal import ElGamal
from pynq_driver.measure.bench.methods import inversions_and_products
from pynq_driver.scheduler import Schedule
from pynq_driver.scheduler.steps import Action
from pynq_driver.supervisor import BusCost, Run
from pynq_driver.teach.areas import AREAS
from pynq_driver.teach.cores import speeds
from pynq_driver.teach.exercises import Wrong, call, exercise
from pynq_driver.teach.measuring import measured
from pynq_driver.teach.partitions import priced
from pynq_driver.teach.scalars import counted, operations
from pynq_driver.teach.toy import TOY, points_of

_BATCH_BUS_CALLS = 5


def _host() -> Device:
    return connect("software")


def _whole(value: Any, name: str = "The answer") -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise Wrong(f"{name} must be a whole number, not {type(value).__name__}.")
    return int(value)


def _toy_sum(first: Any, second: Any) -> Any:
    return add_points(first, second, TOY.p, TOY.a)


def _pair(point: Any) -> Any:
    return tuple(point) if isinstance(point, list) else point


@exercise("1.1", 'device.generate_key takes the curve, and key.sign takes format="raw".')
def _raw_signature(public: Any, signature: Any) -> str:
    if not isinstance(public, PublicKey):
        raise Wrong(f"The first answer must be a public key, not {type(public).__name__}.")
    if public.curve.name != "P-384":
        raise Wrong(f"The key is on {public.curve.name}.")
    if not isinstance(signature, bytes) or len(signature) != 2 * public.curve.order_bytes:
        raise Wrong("The signature is not raw: that is r and s side by side, of 48 bytes each.")
    try:
        _host().public_key("P-384", public.point).verify(signature, b"I was here", format="raw")
    except InvalidSignature:
        raise Wrong("It is not this key's signature of that message.") from None
    return "Software, which never saw your private key, accepts it."


@exercise("1.2", "public.verify_many gives a bool for each message, and enumerate numbers them.")
def _altered_messages(altered: Any) -> None:
    key = _host().generate_key("P-256")
    signed = [b"reading %d" % number for number in range(6)]
    signatures = key.sign_many(signed)
    for changed in ([1, 4], [], [0, 2, 5]):
        messages = [each + b"!" * (at in changed) for at, each in enumerate(signed)]
        found = call(altered, key.public_key(), signatures, messages)
        if found is None or list(found) != changed:
            raise Wrong(f"With the messages {changed} altered, it gave {found}.")


@exercise("2.1", "Work out 8³ + 8 + 4 modulo 23, and find it among the squares of 0 to 22.")
def _points_of_a_column(points: Any) -> None:
    if not all(isinstance(point, tuple | list) for point in points):
        raise Wrong("The answer must be a list of (x, y) pairs.")
    for x, y in points:
        if x != 8 or not TOY.contains((x, y)):
            raise Wrong(f"({x}, {y}) is not a point of the curve with x = 8 and y in 0..22.")
    if set(map(tuple, points)) != {point for point in points_of(TOY) if point[0] == 8}:
        raise Wrong("A point is missing: if y is a square root, so is -y.")


@exercise("2.2", "Find s first. To divide by n, multiply by the m with n·m = 1 modulo 23.")
def _sum_by_hand(total: Any) -> None:
    total, expected = _pair(total), _toy_sum((1, 11), (7, 3))
    if not (isinstance(total, tuple) and len(total) == 2 and TOY.contains(total)):
        raise Wrong(f"{total} is not on the curve, and a sum always is.")
    if total == TOY.negate(expected):
        raise Wrong("That is the line's third point. One step is left.")
    if total != expected:
        raise Wrong(f"{total} is on the curve, but its mirror image is not on the line.")


@exercise("2.3", "Take infinity first, then opposite points, then the tangent, then the chord.")
def _group_law(add: Any) -> str:
    points = [*points_of(TOY), None]
    for first, second in product(points, repeat=2):
        found, expected = _pair(call(add, first, second)), _toy_sum(first, second)
        if found != expected:
            raise Wrong(f"For {first} + {second} it gave {found}, and the sum is {expected}.")
    return f"All {len(points) ** 2} sums agree."


@exercise("2.4", "There are only 28 keys. Try each with device.multiply.")
def _logarithm(d: Any) -> None:
    if not 0 < _whole(d) < TOY.order:
        raise Wrong("A private key lies in 1..28.")
    if (found := _host().multiply(TOY, d, TOY.generator)) != (18, 9):
        raise Wrong(f"{d}G is {found}.")


@exercise("4.1", "For an odd k, pick the digit 1 or -1 that leaves a multiple of 4.")
def _non_adjacent_form(naf: Any) -> None:
    for k in [*range(1, 300), 3**160]:
        digits = list(call(naf, k))
        if not set(digits) <= {-1, 0, 1}:
            raise Wrong(f"For {k} it gave {digits}, and the only digits are -1, 0 and 1.")
        if (worth := sum(digit << at for at, digit in enumerate(digits))) != k:
            raise Wrong(f"For {k} it gave {digits}, which lowest digit first is worth {worth}.")
        if any(low and high for low, high in pairwise(digits)):
            raise Wrong(f"For {k} it gave {digits}, where two neighbours are both non-zero.")


@exercise("4.2", "A NAF can be one digit longer. When does that digit save no addition?")
def _naf_can_lose(k: Any) -> str:
    if _whole(k) < 0 or int(k).bit_length() != 16:
        raise Wrong("k must have exactly 16 bits: 32768 to 65535.")
    naf, binary = (
        Schedule.of(get_curve("P-256"), [int(k)], None, method=method).steps
        for method in ("naf", "binary-lr")
    )
    found = f"naf takes {counted(naf)}, and binary-lr {counted(binary)}."
    if operations(naf).total() <= operations(binary).total():
        raise Wrong(found)
    return found


@exercise("4.3", "Write D + A / 2 for both systems, set them equal, and solve for I.")
def _break_even_inversion(ratio: Any) -> None:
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
            f"and {cost('jacobian'):g}M in Jacobian ones."
        )


@exercise("5.1", "Solve compute + bus_calls · price = the compute of software. All are in seconds.")
def _break_even_price(runs: Mapping[str, Run], price: Any) -> str:
    ours, software = priced(runs["point"], price), priced(runs["software"], price)
    if not math.isclose(ours, software, rel_tol=0.02):
        raise Wrong(f"At that price, point takes {ours / software:.3g} times as long as software.")
    return (
        f"That is {price * 1e6:.3g} µs, where Python on a board pays about {BusCost.call * 1e6:g}."
    )


@exercise("5.2", 'Raise n until device.profile("sign", "P-256", jobs=n).cycles passes the bus.')
def _smallest_batch(jobs: Any) -> None:
    with connect("model") as device:
        assert device.clock_mhz is not None
        bus = _BATCH_BUS_CALLS * BusCost.call * device.clock_mhz * 1e6
        least = next(n for n in count(1) if device.profile("sign", "P-256", jobs=n).cycles > bus)
    if _whole(jobs) < least:
        raise Wrong(f"With {jobs} signatures the bus still takes longer than the core.")
    if jobs > least:
        raise Wrong("A smaller batch already keeps the core busy for longer than the bus.")


@exercise("6.1", "Multiply the columns LUTs and ms of the first table.")
def _area_times_time(core: Any) -> None:
    products = {name: AREAS[name].luts * speeds()[name].seconds for name in PAPERS.values()}
    if core not in products:
        raise Wrong(f"The answer must be one of {', '.join(map(repr, products))}.")
    if (excess := products[core] / min(products.values())) > 1:
        raise Wrong(f"The product of {core} is {excess:.1f} times the smallest.")


@exercise("6.2", "nist adds for each non-zero digit of the NAF. Make those rare, then common.")
def _time_shows_the_scalar(quick: Any, slow: Any) -> str:
    curve, scalars = get_curve("P-256"), [_whole(k, "A scalar") for k in (quick, slow)]
    if not all(1 << 255 <= k < curve.order for k in scalars):
        raise Wrong("Both scalars must have 256 bits, and lie below the order.")

    def cycles(core: str) -> list[int]:
        with connect("model", core) as device:
            return [measured(device, curve, k, curve.generator).cycles or 0 for k in scalars]

    few, many = cycles("nist")
    found = f"They take {few:,} and {many:,} cycles on nist"
    if many < 1.4 * few:
        raise Wrong(f"{found}, a ratio of {many / few:.2f}.")
    return "{}, and {:,} and {:,} on fast.".format(found, *cycles("fast"))


@exercise("8.1", "Subtracting the two equations for s removes d, and leaves the nonce.")
def _repeated_nonce(recover: Any) -> str:
    draw = random.Random(0).randrange
    for curve in (TOY, get_curve("P-256")):
        n = curve.order
        d, k, z1, z2 = (5, 3, 10, 20) if curve is TOY else (draw(1, n) for _ in range(4))
        point = _host().multiply(curve, k, curve.generator)
        assert point is not None
        r = point[0] % n
        s1, s2 = ((z + r * d) * pow(k, -1, n) % n for z in (z1, z2))
        if call(recover, n, r, s1, z1, s2, z2) != d:
            raise Wrong(f"It does not find the key on the {curve.name} curve.")
    return "It finds a P-256 key from two signatures."


@exercise("8.2", "The second point is M + kQ. What happens if you add to it?")
def _malleable_ciphertext(alter: Any) -> None:
    scheme = ElGamal(TOY, tries=2)
    for d, k, message in ((5, 3, (13, 11)), (11, 7, (1, 12)), (20, 9, (15, 6))):
        key = _host().private_key(TOY, d)
        pair = call(alter, scheme.encrypt_point(key.public_key(), message, k=k))
        try:
            found = scheme.decrypt_point(key, pair)
        except InvalidArgument as error:
            raise Wrong(f"{pair} does not decrypt: {error}.") from None
        if found != _toy_sum(message, TOY.generator):
            raise Wrong(f"The message was {message}, and yours decrypts to {found}.")


@exercise("8.3", "Split at the last dot. The signature is raw, and verify raises if it is wrong.")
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
        if (found := call(is_genuine, token, key.public_key())) is not genuine:
            raise Wrong(f"For {name} it gave {found}.")

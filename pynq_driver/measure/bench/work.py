"""Cycles for single calls and batches, from the core's own counter."""

import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from hw.spec.core import Core
from pynq_driver.crypto.curves import get_curve
from pynq_driver.crypto.schemes.ed25519.routines import (
    ed25519_verify,
    masked_ed25519_answer,
    masked_ed25519_point,
)
from pynq_driver.crypto.schemes.x25519.routines import MASKED_LADDER
from pynq_driver.device import Device, connect
from pynq_driver.device.profile import profile_routine
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.errors import HardwareError, InvalidArgument

BATCH = 256
CURVE = "P-256"
_MULTIPLY_TARGETS_US = {"P-256": 115, "brainpoolP256r1": 165, "P-384": 600, "P-521": 800}
_SMALL_TARGETS_US = {"P-256": 450}
_RATE_TARGETS = {"exchange": 40_000, "verify": 30_000, "sign": 120_000}
_ED25519_TARGETS = {"verify": 25_000, "sign": 20_000}


@dataclass(frozen=True)
class Work:
    """One row of the speed table."""

    name: str
    curve: str
    jobs: int
    cycles: int
    microseconds: float
    """For each job, at the core's clock."""
    per_second: float
    target_microseconds: float | None
    multiplier_passes: int
    """At one a cycle, these are the limit."""
    multiplier_occupancy: float
    core: str


def hardware_of(device: Device) -> Core:
    """Give a device's core, or refuse one that has none."""
    if device.core is None:
        raise InvalidArgument("bench counts a core's cycles, and software has none: try model")
    return device.core


def measure_work(device: Device) -> Iterator[Work]:
    """Inputs are random and distinct, and every result is checked in software."""
    draw = random.Random(0)
    with connect("software") as software:
        yield from _multiplications(device, software, draw, _MULTIPLY_TARGETS_US)
        yield from _protocols(device, software, draw)
        yield _x25519(device, software, draw)
        yield from _ed25519(device, software, draw)
        # A board would have to give up the overlay that it holds.
        if device.backend != "board":
            with connect(device.backend, "small") as small:
                yield from _multiplications(small, software, draw, _SMALL_TARGETS_US)


def _measured(
    device: Device,
    operation: str,
    curve: str,
    jobs: int | None,
    target: float | None,
    is_right: Callable[[], bool],
    *routines: Routine,
) -> Work:
    """The call that `device` has just made. Off the Weierstrass curves, it ran `routines`."""
    run, name = device.last_run, f"{operation}_many" if jobs else operation
    assert run is not None and run.cycles
    if not is_right():
        raise HardwareError(f"{name} on {curve} gave a wrong result")
    core = hardware_of(device)
    profiles = [profile_routine(core, routine, jobs) for routine in routines]
    spent = profiles or [device.profile(operation, curve, jobs=jobs)]
    passes = sum(each.busy["multiplier"] for each in spent)
    each = run.breakdown.compute / (jobs or 1)
    return Work(
        name,
        curve,
        jobs or 1,
        run.cycles,
        each * 1e6,
        1 / each,
        target,
        passes,
        passes / run.cycles,
        core.name,
    )


def _multiplications(
    device: Device, software: Device, draw: random.Random, targets: Mapping[str, int]
) -> Iterator[Work]:
    def measure(name: str, target: int) -> Work:
        curve = get_curve(name)
        point = software.multiply(curve, draw.randrange(1, curve.order), curve.generator)
        k = draw.randrange(1, curve.order)
        found, expected = (each.multiply(curve, k, point) for each in (device, software))
        return _measured(device, "multiply", name, None, target, lambda: found == expected)

    return (measure(name, target) for name, target in targets.items())


def _protocols(device: Device, software: Device, draw: random.Random) -> Iterator[Work]:
    d, *others = (draw.randrange(1, get_curve(CURVE).order) for _ in range(1 + BATCH))
    key, twin = device.private_key(CURVE, d), software.private_key(CURVE, d)
    peers = [software.private_key(CURVE, other) for other in others]
    points = [peer.public_key().point for peer in peers]
    messages = [draw.randbytes(32) for _ in peers]
    theirs = [peer.sign(message) for peer, message in zip(peers, messages, strict=True)]

    def batch(operation: str, is_right: Callable[[], bool]) -> Work:
        return _measured(device, operation, CURVE, BATCH, 1e6 / _RATE_TARGETS[operation], is_right)

    def accepted(signatures: list[bytes]) -> bool:
        return all(twin.public_key().verify_many(signatures, messages[: len(signatures)]))

    signature = key.sign(messages[0])
    yield _measured(device, "sign", CURVE, None, None, lambda: accepted([signature]))
    device.public_key(CURVE, points[0]).verify(theirs[0], messages[0])
    yield _measured(device, "verify", CURVE, None, None, lambda: True)

    secrets = key.exchange_many(points)
    yield batch("exchange", lambda: secrets == twin.exchange_many(points))
    verdicts = device.verify_many(CURVE, points, theirs, messages)
    yield batch("verify", lambda: all(verdicts))
    signatures = key.sign_many(messages)
    yield batch("sign", lambda: accepted(signatures))


def _x25519(device: Device, software: Device, draw: random.Random) -> Work:
    secret, *others = (draw.randbytes(32) for _ in range(1 + BATCH))
    peers = [software.private_key("X25519", other).public_key() for other in others]
    expected = software.private_key("X25519", secret).exchange_many(peers)
    found = device.private_key("X25519", secret).exchange_many(peers)
    target = 1e6 / _RATE_TARGETS["exchange"]
    return _measured(
        device, "exchange", "X25519", BATCH, target, lambda: found == expected, MASKED_LADDER
    )


def _ed25519(device: Device, software: Device, draw: random.Random) -> Iterator[Work]:
    def batch(operation: str, is_right: bool, *routines: Routine) -> Work:
        target = 1e6 / _ED25519_TARGETS[operation]
        return _measured(device, operation, "Ed25519", BATCH, target, lambda: is_right, *routines)

    secret, *others = (draw.randbytes(32) for _ in range(1 + BATCH))
    peers = [software.private_key("Ed25519", other) for other in others]
    messages = [draw.randbytes(32) for _ in peers]
    theirs = [peer.sign(message) for peer, message in zip(peers, messages, strict=True)]
    publics = [peer.public_key() for peer in peers]
    yield batch(
        "verify", all(device.verify_many("Ed25519", publics, theirs, messages)), ed25519_verify
    )

    expected = software.private_key("Ed25519", secret).sign_many(messages)
    key = device.private_key("Ed25519", secret)
    key.public_key()
    is_right = key.sign_many(messages) == expected
    yield batch("sign", is_right, masked_ed25519_point, masked_ed25519_answer, ed25519_verify)

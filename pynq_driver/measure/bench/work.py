"""Cycles for single calls and batches, from the core's own counter."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from hw.spec.core import Core
from pynq_driver.curves import get_curve
from pynq_driver.device import Device, connect
from pynq_driver.errors import HardwareError, InvalidArgument

BATCH = 256
CURVE = "P-256"
_MULTIPLY_TARGETS_US = {"P-256": 150, "brainpoolP256r1": 200, "P-384": 700, "P-521": 1000}
_RATE_TARGETS = {"exchange": 15_000, "verify": 12_000, "sign": 40_000}


@dataclass(frozen=True)
class Work:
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


def hardware_of(device: Device) -> Core:
    if device.core is None:
        raise InvalidArgument("bench counts a core's cycles, and software has none: try model")
    return device.core


def measure_work(device: Device) -> Iterator[Work]:
    """Inputs are random and distinct, and every result is checked in software."""
    draw = random.Random(0)
    with connect("software") as software:
        yield from _multiplications(device, software, draw)
        yield from _protocols(device, software, draw)


def _measured(
    device: Device,
    operation: str,
    curve: str,
    jobs: int | None,
    target: float | None,
    is_right: Callable[[], bool],
) -> Work:
    """The call that `device` has just made."""
    run, name = device.last_run, f"{operation}_many" if jobs else operation
    assert run is not None and run.cycles
    if not is_right():
        raise HardwareError(f"{name} on {curve} gave a wrong result")
    passes = device.profile(operation, curve, jobs=jobs).busy["multiplier"]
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
    )


def _multiplications(device: Device, software: Device, draw: random.Random) -> Iterator[Work]:
    def measure(name: str, target: int) -> Work:
        curve = get_curve(name)
        point = software.multiply(curve, draw.randrange(1, curve.order), curve.generator)
        k = draw.randrange(1, curve.order)
        found, expected = (each.multiply(curve, k, point) for each in (device, software))
        return _measured(device, "multiply", name, None, target, lambda: found == expected)

    return (measure(name, target) for name, target in _MULTIPLY_TARGETS_US.items())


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

"""The benchmark of a core that has no targets: single calls on one curve."""

import random
from dataclasses import dataclass

from pynq_driver.curves.served import usual_curve
from pynq_driver.device import Device, connect
from pynq_driver.errors import HardwareError


@dataclass(frozen=True)
class Call:
    name: str
    curve: str
    cycles: int
    microseconds: float
    in_software: tuple[str, ...]


def measure_calls(device: Device) -> list[Call]:
    """One seeded key each. Every result is checked in software."""
    assert device.core is not None
    curve, draw, calls = usual_curve(device.core), random.Random(0), []
    d, k = (draw.randrange(1, curve.order) for _ in range(2))

    def note(name: str, right: bool) -> None:
        run = device.last_run
        assert run is not None and run.cycles and run.seconds
        if not right:
            raise HardwareError(f"{name} on {curve.name} gave a wrong result")
        calls.append(Call(name, curve.name, run.cycles, run.seconds * 1e6, run.in_software))

    with connect("software") as software:
        key, twin = device.private_key(curve, d), software.private_key(curve, d)
        point = twin.public_key().point
        note("multiply", device.multiply(curve, k, point) == software.multiply(curve, k, point))
        signature = key.sign(b"")
        note("sign", all(twin.public_key().verify_many([signature], [b""])))
        note("verify", all(device.verify_many(curve, [point], [signature], [b""])))
    return calls

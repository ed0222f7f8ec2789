"""What each protection of private keys costs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pynq_driver.device import Device
from pynq_driver.measure.bench.text import table
from pynq_driver.measure.bench.work import BATCH, CURVE, hardware_of

SETTINGS: dict[str, dict[str, bool]] = {
    "default": {},
    "verify_results": {"verify_results": True},
    "blinding": {"blinding": True},
    "no masks": {"blinding": False},
}


@dataclass(frozen=True)
class Cost:
    """The cost of one call under one protection."""

    setting: str
    work: str
    cycles: int
    bus_calls: int


def measure_costs(open_device: Callable[..., Device], batch: int = BATCH) -> list[Cost]:
    """Run the usual calls under each protection."""
    costs = []
    for setting, options in SETTINGS.items():
        with open_device(**options) as device:
            for work, warm_up, call in _calls(device, batch):
                warm_up()
                call()
                run = device.last_run
                assert run is not None and run.cycles
                costs.append(Cost(setting, work, run.cycles, run.bus_calls))
    return costs


def _calls(
    device: Device, batch: int
) -> Iterator[tuple[str, Callable[[], object], Callable[[], object]]]:
    few, key = hardware_of(device).contexts, device.generate_key(CURVE)
    public, signature = key.public_key(), key.sign(b"")
    for name, call in {
        "sign": lambda: key.sign(b""),
        "sign, deterministic": lambda: key.sign(b"", deterministic=True),
        "exchange": lambda: key.exchange(public),
        "verify": lambda: public.verify(signature, b""),
    }.items():
        yield name, call, call
    yield (
        f"sign_many, {batch}",
        lambda: key.sign_many([b""] * few),
        lambda: key.sign_many([b""] * batch),
    )
    yield (
        f"exchange_many, {batch}",
        lambda: key.exchange_many([public] * few),
        lambda: key.exchange_many([public] * batch),
    )


def describe(costs: list[Cost]) -> Iterator[str]:
    """Give the lines that report the costs."""
    rows: dict[str, list[str]] = {}
    for cost in costs:
        rows.setdefault(cost.work, [cost.work]).append(f"{cost.cycles:,} ({cost.bus_calls})")
    yield from table((f"{CURVE}: cycles (bus calls)", *SETTINGS), list(rows.values()))

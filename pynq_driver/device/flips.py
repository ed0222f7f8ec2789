"""Aims a flipped bit at a simulation."""

from difflib import get_close_matches
from typing import Any

from pynq_driver.common.arguments import as_integer
from pynq_driver.engine.supervisor import Supervisor
from pynq_driver.errors import InvalidArgument


def watched_bus(supervisor: Supervisor) -> Any:
    """The bus of a simulation that can list and flip its stored bits."""
    bus: Any = supervisor.coprocessor and supervisor.coprocessor.bus
    if not (hasattr(bus, "flip") and bus.counts_activity):
        raise InvalidArgument('storage and flip need connect("rtl", activity=True), or "model"')
    return bus


def flip(bus: Any, name: str, bit: int, entry: int, after: int) -> None:
    """Check the arguments of `Device.flip`, and pass them on."""
    storage = {each.name: each for each in bus.storage}
    if not isinstance(name, str) or name not in storage:
        hints = "".join(f"; try {each!r}" for each in get_close_matches(str(name), storage, 1))
        raise InvalidArgument(f"storage() lists nothing called {name!r}{hints}")
    limits = {"bit": storage[name].width, "entry": storage[name].entries, "after": 2**63}
    numbers = list(map(as_integer, limits, (bit, entry, after)))
    for (argument, limit), value in zip(limits.items(), numbers, strict=True):
        if not 0 <= value < limit:
            raise InvalidArgument(f"for {name}, {argument} must be from 0 to {limit - 1}")
    bus.flip(name, *numbers)

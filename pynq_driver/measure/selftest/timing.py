"""Wall-clock times on P-256 or the core's own curve with Python's share included."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pynq_driver.crypto.curves.served import usual_curve
from pynq_driver.device import Device
from pynq_driver.measure.selftest import openssl


@dataclass(frozen=True)
class Timing:
    """The cost of one item. A figure that could not be had is None."""

    work: str
    seconds: float
    cycles: float | None
    openssl_seconds: float | None


def cold_start(device: Device, opening_seconds: float) -> Timing:
    """Call this before the device has signed, while its programs are still to be loaded."""
    key = device.generate_key(usual_curve(device.core))
    started = time.perf_counter()
    key.sign(b"")
    seconds = opening_seconds + time.perf_counter() - started
    return Timing("open, then sign once", seconds, None, openssl.cold_start_seconds(key.to_pem()))


def warm(device: Device, batch: int) -> Iterator[Timing]:
    """Time the usual calls once their programs are loaded."""
    theirs = openssl.seconds_each() if device.serves("P-256") else {}
    key = device.generate_key(usual_curve(device.core))
    public = key.public_key()
    messages = [index.to_bytes(4, "big") for index in range(batch)]
    signatures = key.sign_many(messages)

    def measure(kind: str, items: int, call: Callable[[int], object]) -> Timing:
        call(min(items, 2))  # loads the program
        started = time.perf_counter()
        call(items)
        seconds = time.perf_counter() - started
        cycles = device.last_run.cycles if device.last_run else None
        work = f"{kind}, one" if items == 1 else f"{kind}, each of {items}"
        return Timing(work, seconds / items, cycles and cycles / items, theirs.get(kind))

    yield measure("sign", 1, lambda _: key.sign(messages[0]))
    yield measure("sign", batch, lambda n: key.sign_many(messages[:n]))
    yield measure("verify", batch, lambda n: public.verify_many(signatures[:n], messages[:n]))
    yield measure("exchange", batch, lambda n: key.exchange_many([public] * n))

"""A connection that survives running its cell again."""

from typing import Any

from hw.spec.core import Core
from pynq_driver import device as devices
from pynq_driver.crypto.curves.served import usual_curve
from pynq_driver.errors import HardwareError

_opened: dict[tuple[Any, ...], devices.Device] = {}


def connect(backend: str = "best", core: str | Core = "fast", **options: Any) -> devices.Device:
    """As `ecc.connect`, but the same arguments give the same device for as long as it works.

    A second device would find the board taken by the first, and the notebook's keys would stay
    with the first.
    """
    arguments = backend, core, *sorted(options.items())
    if arguments in _opened and not _works(_opened[arguments]):
        _opened.pop(arguments).close()
    if arguments not in _opened:
        _opened[arguments] = devices.connect(backend, core, **options)
    return _opened[arguments]


def _works(device: devices.Device) -> bool:
    """Only a job shows that another overlay was loaded, or that the service has gone."""
    curve = usual_curve(device.core)
    try:
        device.add(curve, curve.generator, curve.generator)
    except HardwareError:
        return False
    return True

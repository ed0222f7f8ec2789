"""A connection that survives running its cell again."""

from collections import defaultdict
from typing import Any

from hw.spec.core import Core
from pynq_driver import device as devices
from pynq_driver.crypto.curves.served import usual_curve
from pynq_driver.errors import HardwareError

_opened: dict[tuple[Any, ...], list[devices.Device]] = defaultdict(list)


def connect(backend: str = "best", core: str | Core = "fast", **options: Any) -> devices.Device:
    """As `ecc.connect`, but the same arguments give the same device for as long as it works.

    A second device would find the board taken by the first, and the notebook's keys would stay
    with the first. A notebook that had to do without the service goes back to it once it runs.
    """
    opened = _opened[(backend, core, *sorted(options.items()))]
    for device in opened:
        # A service that has restarted fails one call. Its device is never closed, so that the
        # keys made on it work again whenever the service does.
        if device.service and (_works(device) or _works(device)):
            return device
    for device in [each for each in opened if not each.service]:
        if not _works(device):
            opened.remove(device)
            device.close()
        elif not _service_would_serve(backend, core, options):
            return device
    opened.append(devices.connect(backend, core, **options))
    return opened[-1]


def _works(device: devices.Device) -> bool:
    """Only a job shows that another overlay was loaded, or that the service has gone."""
    curve = usual_curve(device.core)
    try:
        device.add(curve, curve.generator, curve.generator)
    except HardwareError:
        return False
    return True


def _service_would_serve(backend: str, core: str | Core, options: dict[str, Any]) -> bool:
    if backend not in ("auto", "best") or options.get("overlay") or options.get("activity"):
        return False
    try:
        devices.connect("service", core, address=options.get("address")).close()
    except HardwareError:
        return False
    return True

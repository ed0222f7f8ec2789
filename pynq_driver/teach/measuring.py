"""One kP on a device, checked before its cost is shown."""

from typing import Any

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.device import Device
from pynq_driver.engine.supervisor.run import Run
from pynq_driver.errors import HardwareError, InvalidArgument


def measured(device: Device, curve: Curve, k: int, point: Point, **options: Any) -> Run:
    """Run one multiplication, and give its cost."""
    if device.core is None:
        raise InvalidArgument('software has no cycles to measure: connect to "best" or "model"')
    # Affine coordinates are Python's quickest, and suit every curve.
    reference: dict[str, Any] = {"method": "naf", "coordinates": "affine", "partition": "software"}
    expected = device.multiply(curve, k, point, **reference)
    if device.multiply(curve, k, point, **options) != expected:
        raise HardwareError(f"kP with {options} disagrees with software")
    assert device.last_run is not None
    return device.last_run

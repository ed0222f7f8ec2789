"""Finds PYNQ and its device, or says why not."""

import asyncio
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from overlay.families import FAMILIES, ZYNQ_7000, Family
from pynq_driver.engine.backends.board.host import Host
from pynq_driver.engine.backends.board.linux import Linux, check_system
from pynq_driver.errors import BackendUnavailable, Error, HardwareError

_REMOTE = (
    "PYNQ.remote is refused, as it would carry private keys in clear text: "
    "run on the board itself, with PYNQ_REMOTE_DEVICES unset"
)


@contextmanager
def hardware_errors(action: str) -> Iterator[None]:
    """PYNQ has no error class of its own, and raises nearly every built-in one."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        raise HardwareError(f"cannot {action}: {error}") from error


def import_pynq() -> Any:
    """Import PYNQ, or say why it cannot be used here."""
    if os.environ.get("PYNQ_REMOTE_DEVICES"):
        raise BackendUnavailable(_REMOTE)
    try:
        import pynq
    except Exception as error:
        raise BackendUnavailable(f"pynq cannot be imported: {error}") from error
    if not pynq.__version__.startswith(("3.", "4.")):
        raise BackendUnavailable(
            f"pynq {pynq.__version__} is installed, but pynq-ecc needs 3.0.1, 3.1 or 4"
        )
    return pynq


def active_device() -> Any:
    """Give PYNQ's device, having first named anything that it would miss."""
    # Importing pynq is slow, so first rule out what can be ruled out without it. Once it has been
    # imported, the user may have chosen a device.
    if sys.modules.get("pynq") is None and not os.environ.get("PYNQ_REMOTE_DEVICES"):
        if find_spec("pynq") is None:
            raise BackendUnavailable(
                "no pynq package in this Python (on a board it is in /usr/local/share/pynq-venv)"
            )
        check_system()
    pynq = import_pynq()
    # PYNQ keeps a device that was chosen or found here; without one it would warn as it probes.
    if not hasattr(pynq.Device, "_active_device"):
        check_system()
        _ensure_event_loop()
    with hardware_errors("find PYNQ's device"):
        return pynq.Device.active_device


def family_of(device: Any) -> Family | None:
    """Which Zynq a device is, if this PYNQ serves it. None if its processor does not tell."""
    # PYNQ 3.0 has no `arch`.
    machine = getattr(device, "arch", None) or sys.modules["pynq.ps"].CPU_ARCH
    version = import_pynq().__version__
    if machine == ZYNQ_7000.machine and not version.startswith("3."):
        raise BackendUnavailable(
            f"pynq {version} is installed, but the Z1 and Z2 need 3.0.1 or 3.1"
        )
    return next((family for family in FAMILIES.values() if family.machine == machine), None)


def host_of(device: Any) -> Host:
    """Give the operating system's services for one of PYNQ's devices."""
    if device.has_capability("REMOTE"):
        raise BackendUnavailable(_REMOTE)
    return getattr(device, "ecc_host", None) or Linux()


def _ensure_event_loop() -> None:
    """PYNQ's device asks for the thread's loop, which a worker thread does not have."""
    try:
        asyncio.get_event_loop()
    except RuntimeError:
        asyncio.set_event_loop(asyncio.new_event_loop())

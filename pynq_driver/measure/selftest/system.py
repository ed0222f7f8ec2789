"""The facts about a machine that a bug report needs."""

import os
import platform
from importlib import metadata

from pynq_driver import __version__
from pynq_driver.measure.selftest import openssl

_PACKAGES = ("pynq", "pynqmetadata", "numpy", "gmpy2", "cryptography")


def describe_system() -> dict[str, str]:
    """Gather the versions and settings that a report should carry."""
    return {
        "pynq-ecc": __version__,
        "Python": platform.python_version(),
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "root": "yes" if hasattr(os, "geteuid") and os.geteuid() == 0 else "no",
        **{name: os.environ.get(name, "unset") for name in ("BOARD", "XILINX_XRT")},
        **{name: _version(name) for name in _PACKAGES},
        "openssl": (openssl.run("version") or "not installed").strip(),
    }


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"

"""Names a user's file that Python would import in place of our `hw` or `overlay` package."""

import os
import sys
from importlib.util import find_spec

_PACKAGES = ("hw", "overlay")
_OPENED_BY_PYNQ = ("pynq_driver.ip", "pynq_driver.bitstreams", "pynq_driver.notebooks")
"""PYNQ imports these for anybody's overlay. They need neither package, and must not fail."""


def refuse_shadowed_imports() -> None:
    """Guard against a user's file that hides one of our packages.

    If a file is in the way, make each import of a part of the driver fail with its name.
    """
    if _file_in_the_way():
        sys.meta_path.insert(0, _Refusal())


class _Refusal:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        ours = name.startswith("pynq_driver.") and name not in _OPENED_BY_PYNQ
        if ours and (file := _file_in_the_way()):
            raise ImportError(
                f"{file} is in the way of pynq-ecc, which has a package of that name: "
                "rename it, and start Python again"
            )


def _file_in_the_way() -> str | None:
    installed = os.path.dirname(os.path.dirname(__file__))
    for name in _PACKAGES:
        spec = find_spec(name)
        # A folder with no __init__.py has no origin, and hides nothing.
        if spec and spec.origin:
            ours = os.path.join(installed, name, "__init__.py")
            if spec.origin != ours and os.path.realpath(spec.origin) != os.path.realpath(ours):
                return os.path.dirname(spec.origin) if spec.parent else spec.origin
    return None

"""The packages of the `notebooks` extra, which a plain install lacks."""

from importlib import import_module
from typing import Any

from pynq_driver.errors import Error


class MissingExtra(Error, ImportError):
    """A package of the notebooks' extra is not installed."""


def require(module: str) -> Any:
    """Import a package of the notebooks' extra, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise MissingExtra(
            f"pynq_driver.teach needs {package} ({error}): install pynq-ecc with its notebooks "
            'extra, as in pip install ".[notebooks]"'
        ) from error

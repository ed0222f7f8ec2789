"""The package's cores by name, and a user's core from its file."""

from hw.spec import cores as named
from hw.spec.core import Core
from hw.spec.cores import CORES
from pynq_driver.errors import InvalidArgument

PAPERS = {
    "ananyi": "nist",
    "hu": "sm2",
    "daly": "divider",
    "ahmadi": "lowpower",
    "nguyen": "binary",
}
"""The core of each published design. `papers` and `reproduce` have a module of each name."""


def core_names() -> list[str]:
    """The names of the package's cores."""
    return list(CORES)


def get_core(core: str | Core) -> Core:
    """The core of a name, or of `file.py:NAME`."""
    try:
        return named.get_core(core)
    except ValueError as error:
        raise InvalidArgument(str(error)) from None

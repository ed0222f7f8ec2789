"""The service's address. Each `auto` device looks it up, so this module imports next to nothing."""

import os

from pynq_driver.errors import InvalidArgument

SYSTEM_SOCKET = "/run/pynq-ecc-service/socket"
VARIABLE = "PYNQ_ECC_SERVICE"
NO_SERVICE = "none"
"""In place of an address, this keeps `auto` and `best` from looking for a service."""
SSH = "ssh://"
"""Starts the address of a service on another machine. Any other address is a socket's path."""


def chosen_address(given: object = None) -> str | None:
    """Give the address that was given, else the environment's, else the system's socket."""
    if given is None:
        given = os.environ.get(VARIABLE) or SYSTEM_SOCKET
    if isinstance(given, os.PathLike):
        return os.path.abspath(os.fsdecode(given))
    if not isinstance(given, str) or not given or "\0" in given or _is_port(given):
        raise InvalidArgument(
            f"an address is a socket's path or {SSH}user@host, and not {given!r}. A port is "
            "refused, because any user could listen at it or connect to it"
        )
    if given == NO_SERVICE:
        return None
    # Windows would put a drive before the system's socket.
    return given if given.startswith(("/", SSH)) else os.path.abspath(given)


def address_to_try(given: object = None) -> str | None:
    """`chosen_address`, but None where nobody has named a service and the system has none."""
    address = chosen_address(given)
    return None if address == SYSTEM_SOCKET and not _may_exist(SYSTEM_SOCKET) else address


def _is_port(text: str) -> bool:
    return "/" not in text and text.rpartition(":")[2].isdecimal()


def _may_exist(path: str) -> bool:
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True

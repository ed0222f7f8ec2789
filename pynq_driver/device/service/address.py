"""Where the service is. Each `auto` device asks, so this imports next to nothing."""

import os

from pynq_driver.errors import InvalidArgument

SYSTEM_SOCKET = "/run/pynq-ecc-service/socket"
VARIABLE = "PYNQ_ECC_SERVICE"
NO_SERVICE = "none"
"""In place of an address, this keeps `auto` and `best` from looking for a service."""

Address = str | tuple[str, int]
"""A socket's path, or a loopback host and a port."""
_LOOPBACK = {"": "127.0.0.1", "localhost": "localhost", "127.0.0.1": "127.0.0.1", "[::1]": "::1"}


def chosen_address(given: object = None) -> Address | None:
    """Give the address that was given, else the environment's, else the system's socket."""
    if given is None:
        given = os.environ.get(VARIABLE) or SYSTEM_SOCKET
    if isinstance(given, os.PathLike):
        return os.path.abspath(os.fsdecode(given))
    if isinstance(given, tuple) and len(given) == 2:
        given = f"{'[::1]' if given[0] == '::1' else given[0]}:{given[1]}"
    if not (type(given) in (str, int) and (text := str(given))) or "\0" in text:
        raise InvalidArgument("an address is a socket's path, or a port such as localhost:7000")
    if text == NO_SERVICE:
        return None
    host, _, port = text.rpartition(":")
    if "/" in text or not (port.isascii() and port.isdecimal()):
        # Windows would put a drive before the system's socket.
        return text if text.startswith("/") else os.path.abspath(text)
    if host.lower() not in _LOOPBACK:
        raise InvalidArgument(
            f"{text} is not a loopback port, and keys must not cross a network in the clear: "
            f"run ssh -L {port}:{SYSTEM_SOCKET} to the board, and use localhost:{port}"
        )
    if len(port) > 5 or not 0 < int(port) < 1 << 16:
        raise InvalidArgument(f"a port is 1 to 65535, not {port}")
    return _LOOPBACK[host.lower()], int(port)


def address_to_try(given: object = None) -> Address | None:
    """`chosen_address`, but None where nobody has named a service and the system has none."""
    address = chosen_address(given)
    return None if address == SYSTEM_SOCKET and not _may_exist(SYSTEM_SOCKET) else address


def _may_exist(path: str) -> bool:
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def spelled(address: Address) -> str:
    """Write an address for a message."""
    return address if isinstance(address, str) else "{}:{}".format(*address)

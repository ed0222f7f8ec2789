"""Telling systemd that a unit of Type=notify has started."""

import os
import socket


def notify_ready() -> None:
    """Send sd_notify(3)'s READY message, if systemd asked for one."""
    if address := os.environ.pop("NOTIFY_SOCKET", None):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(b"READY=1", "\0" + address[1:] if address[0] == "@" else address)

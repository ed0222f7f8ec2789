"""The token's process, which `serve --pkcs11` or systemd starts."""

import argparse
import logging
import signal
import socket
import sys
import threading
from contextlib import suppress
from functools import partial

from pynq_driver.errors import Error
from pynq_driver.server.pkcs11 import lifeline
from pynq_driver.server.pkcs11.connections import Token
from pynq_driver.server.readiness import notify_ready
from pynq_driver.server.sockets import listening

_STACK_BYTES = 512 << 10
"""With the usual 8 MiB, the threads would fill a 32-bit board's address space."""


def main() -> None:
    """Serve until SIGTERM or, with `--lifeline`, until nobody is connected."""
    parser = argparse.ArgumentParser("python -m pynq_driver.server.pkcs11", description=__doc__)
    parser.add_argument("path", help="the socket to listen at")
    parser.add_argument("service", help="the service's socket")
    parser.add_argument("--group", help="its members may connect too, besides this user")
    parser.add_argument("--lifeline", action="store_true", help="standard input is the service")
    args = parser.parse_args()
    settings = lifeline.Settings(args.path, args.service, args.group)
    logging.basicConfig(format="pynq-ecc: %(message)s")
    threading.stack_size(_STACK_BYTES)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    starter = socket.socket(fileno=0) if args.lifeline else None
    token = Token(args.service, partial(lifeline.hold, settings, logs_there=args.lifeline))
    try:
        with suppress(KeyboardInterrupt), listening(args.path, args.group) as listener:
            if starter:
                token.admit(starter)
            else:
                notify_ready()
            token.run(listener, until_unused=args.lifeline)
    except (Error, OSError) as error:
        if starter:
            lifeline.refuse(starter, str(error))
        sys.exit(f"pynq-ecc: {error}")


if __name__ == "__main__":
    main()

"""The `pynq-ecc` command.

Each command module has `add_parser(subparsers)`, which sets `run(args) -> int` as a default, and
imports its heavy dependencies only when it runs.
"""

import argparse
import os
import sys
from collections.abc import Sequence

from overlay.errors import ToolError
from pynq_driver import __version__
from pynq_driver.cli import (
    bench,
    build,
    demo,
    ecdh,
    encryption,
    keys,
    notebooks,
    programs,
    report,
    reproduce,
    selftest,
    signatures,
    sweep,
)
from pynq_driver.cli.status import Status
from pynq_driver.errors import Error, InvalidArgument, InvalidSignature

__all__ = ["main"]

_PROGRAM = "pynq-ecc"
_COMMAND_MODULES = (
    demo,
    notebooks,
    keys,
    signatures,
    ecdh,
    encryption,
    programs,
    bench,
    build,
    report,
    sweep,
    reproduce,
    selftest,
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    _stand_in_for_closed_streams()
    args = _parser().parse_args(argv)
    try:
        status = args.run(args)
        sys.stdout.flush()
    except InvalidSignature as error:
        return _fail(f"invalid signature: {error}", Status.INVALID_SIGNATURE)
    except InvalidArgument as error:
        return _fail(str(error), Status.BAD_INPUT)
    except (Error, ToolError) as error:
        return _fail(str(error), Status.FAULT)
    except BrokenPipeError:
        return Status.BROKEN_PIPE
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        return _fail(f"{where}{error.strerror or error}", Status.BAD_INPUT)
    except KeyboardInterrupt:
        return _fail("interrupted", Status.INTERRUPTED)
    finally:
        _drop_unwritable_output()
    return status


def _stand_in_for_closed_streams() -> None:
    """Python has None for them. Opened the wrong way round, input and output fail when used."""
    for name, flags, mode in (
        ("stdin", os.O_WRONLY, "r"),
        ("stdout", os.O_RDONLY, "w"),
        ("stderr", os.O_WRONLY, "w"),
    ):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flags), mode, encoding="utf-8"))


def _drop_unwritable_output() -> None:
    """Python flushes once more as it exits, and a failure then would replace the exit status."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=_PROGRAM,
        description="ECDSA and ECDH on a programmable coprocessor for PYNQ boards.",
        epilog="Exit status: 0 done, 1 signature invalid or check found a leak, 2 bad input, "
        "3 hardware or tool fault.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMAND_MODULES:
        module.add_parser(subparsers)
    # An abbreviation that works today would break when a command gains an option.
    for each in (parser, *subparsers.choices.values()):
        each.allow_abbrev = False
    return parser


def _fail(message: str, status: Status) -> Status:
    print(f"{_PROGRAM}: {message}", file=sys.stderr)
    return status

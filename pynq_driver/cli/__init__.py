"""The `pynq-ecc` command.

Each command module has `add_parser(subparsers)`, which sets `run(args) -> int` as a default, and
imports its heavy dependencies only when it runs.
"""

import argparse
import traceback
from collections.abc import Sequence
from typing import Any

from hw.spec.cores.files import mistake_in_core_file
from overlay.errors import ToolError
from pynq_driver import __version__
from pynq_driver.cli import (
    bench,
    build,
    csr,
    demo,
    ecdh,
    encryption,
    export,
    grade,
    keys,
    named_keys,
    notebooks,
    programs,
    relay,
    report,
    reproduce,
    selftest,
    serve,
    service_status,
    signatures,
    sweep,
)
from pynq_driver.cli.status import PROGRAM, Status, fail
from pynq_driver.cli.streams import dependable_streams
from pynq_driver.errors import Error, InvalidArgument

__all__ = ["main"]

_COMMAND_MODULES = (
    demo,
    notebooks,
    grade,
    keys,
    signatures,
    csr,
    ecdh,
    encryption,
    serve,
    named_keys,
    service_status,
    relay,
    programs,
    bench,
    build,
    export,
    report,
    sweep,
    reproduce,
    selftest,
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    with dependable_streams():
        try:
            return _run(_parser().parse_args(argv))
        except InvalidArgument as error:
            return fail(str(error), Status.BAD_INPUT)
        except (Error, ToolError) as error:
            return fail(str(error), Status.FAULT)
        except BrokenPipeError:
            return Status.BROKEN_PIPE
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            return fail(f"{where}{error.strerror or error}", Status.BAD_INPUT)
        except MemoryError:
            return fail("out of memory", Status.FAULT)
        except KeyboardInterrupt:
            return fail("interrupted", Status.INTERRUPTED)


def _run(args: argparse.Namespace) -> int:
    """Only a command's own return gives a verdict. Python would exit with 1 on any exception."""
    try:
        return args.run(args)
    except (Error, ToolError, OSError, MemoryError, KeyboardInterrupt):
        raise
    except BaseException as error:
        if mistake := mistake_in_core_file(error):
            return fail(mistake, Status.BAD_INPUT)
        traceback.print_exc()
        return fail("stopped by the unexpected error above", Status.FAULT)


class _Parser(argparse.ArgumentParser):
    def _print_message(self, message: str, file: Any = None) -> None:
        # argparse would ignore a failure to write the help, and exit with 0.
        print(message, end="", file=file)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog=PROGRAM,
        description="Sign, agree on keys and encrypt on an elliptic-curve coprocessor for PYNQ.",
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

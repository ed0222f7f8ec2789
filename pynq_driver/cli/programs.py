"""`asm`, `disasm`, `check` and `run`."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hw.spec.core import Core
from overlay.files import descriptor_behind
from pynq_driver.cli.inputs import STANDARD_STREAM, open_input
from pynq_driver.cli.options import add_core_option, add_device_options, connect_from, core_from
from pynq_driver.cli.outputs import Output, add_output_options
from pynq_driver.cli.status import Status
from pynq_driver.custom.assembler import assemble
from pynq_driver.custom.constant_time import check_constant_time
from pynq_driver.custom.file import is_program_file
from pynq_driver.custom.loading import load_program
from pynq_driver.custom.program import Program
from pynq_driver.custom.syntax import MOST_BYTES
from pynq_driver.custom.values import CYCLE_LIMIT, Result
from pynq_driver.errors import (
    AssemblyError,
    CycleLimitReached,
    InvalidArgument,
    InvalidProgram,
    ProgramFault,
)

_EITHER = "assembly, or a program file"


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    parser = subparsers.add_parser("asm", help="assemble a program")
    parser.add_argument("file", metavar="FILE", help="assembly")
    add_core_option(parser, from_file=True)
    add_output_options(parser, required=False)
    parser.set_defaults(run=_asm)

    parser = subparsers.add_parser("disasm", help="list a program's instructions")
    parser.add_argument("file", metavar="FILE", help=_EITHER)
    add_core_option(parser, from_file=True)
    parser.set_defaults(run=_disasm)

    parser = subparsers.add_parser(
        "check",
        help="check that a program's cycles do not depend on secrets",
        epilog="Exit status: 0 constant time, 1 it may leak, 2 bad input.",
    )
    parser.add_argument("file", metavar="FILE", help=_EITHER)
    parser.add_argument(
        "--secret", action="append", metavar="INPUT", help="may be repeated; default: every input"
    )
    add_core_option(parser, from_file=True)
    parser.set_defaults(run=_check)

    parser = subparsers.add_parser("run", help="run a program of your own")
    parser.add_argument("file", metavar="FILE", help=_EITHER)
    # With "*", argparse would refuse inputs that follow an option.
    inputs = parser.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="+",
        default=[],
        help="VALUE or NAME=VALUE, for each input of the program; none if it has none",
    )
    inputs.required = False
    add_device_options(parser, "best", for_programs=True)
    parser.add_argument(
        "--cycle-limit", type=int, default=CYCLE_LIMIT, metavar="N", help="default: %(default)s"
    )
    parser.add_argument("--hex", action="store_true", help="print the outputs in hexadecimal")
    views = parser.add_mutually_exclusive_group()
    views.add_argument("--trace", action="store_true", help="show every step, on the model")
    views.add_argument("--waveform", metavar="FILE", help="write a VCD file, on rtl")
    parser.add_argument("--force", action="store_true", help="replace whatever --waveform holds")
    parser.set_defaults(run=_run)


def _asm(args: argparse.Namespace) -> int:
    data = _load(args).to_bytes()
    Output(args.out, replace=args.force).write(data)
    return Status.DONE


def _disasm(args: argparse.Namespace) -> int:
    print(_load(args).disassemble(), end="")
    return Status.DONE


def _check(args: argparse.Namespace) -> int:
    report = check_constant_time(_load(args), secret=args.secret)
    print(report)
    return Status.DONE if report else Status.MAY_LEAK


def _run(args: argparse.Namespace) -> int:
    program = _load(args)
    args.core = program.core
    inputs = _inputs(program, args.inputs)
    if args.trace:
        if args.backend not in ("best", "model"):
            raise InvalidArgument(f"--trace steps the model, not {args.backend}")
        _print_outputs(program, _trace(program, inputs, args.cycle_limit), args.hex)
        return Status.DONE
    if args.waveform and args.backend == "best":
        args.backend = "rtl"
    with (
        _waveform(args.waveform, args.force) as waveform,
        connect_from(args, waveform=waveform) as device,
    ):
        result = program(device, *inputs, cycle_limit=args.cycle_limit)
        assert device.last_run is not None
        cost = f"{device.last_run.cycles:,} cycles on {device.backend}"
    _print_outputs(program, result, args.hex)
    print(cost)
    return Status.DONE


@contextmanager
def _waveform(name: str | None, force: bool) -> Iterator[Path | None]:
    """Where to record, so that the file appears whole. A program that goes wrong leaves one too."""
    if name is None:
        yield None
        return
    if name == STANDARD_STREAM or descriptor_behind(name) is not None:
        raise InvalidArgument(f"{name} is a descriptor, and a waveform needs a file's own name")
    output, path = Output(name, replace=force), Path(name)
    if path.exists() and not path.is_file():  # Such as /dev/null, which must stay what it is.
        yield path
        return
    failure = None
    with output.draft() as draft:
        try:
            yield draft
        except (ProgramFault, CycleLimitReached) as error:
            failure = error
    if failure:
        raise failure


def _trace(program: Program, inputs: list[int], cycle_limit: int) -> Result:
    # An endless loop is found before anything is printed.
    program.stepper(*inputs).run(cycle_limit=cycle_limit)
    stepper = program.stepper(*inputs)
    print("cycle  line  bundle")
    while not stepper.stopped:
        row = f"{stepper.cycle:5}  {stepper.line or '':4}  {stepper.instruction}"
        before, landing = stepper.values, set(stepper.in_flight)
        after, still = stepper.step().values, stepper.in_flight
        changed = (
            f"{name} = {value}"
            for name, value in after.items()
            if name not in still and (name in landing or before.get(name) != value)
        )
        print(f"{row:<56}  {', '.join(changed)}".rstrip())
    return stepper.result


def _print_outputs(program: Program, result: Result, hexadecimal: bool) -> None:
    values = (result,) if isinstance(result, int) else result or ()
    for name, value in zip(program.outputs, values, strict=True):
        print(f"{name} = {hex(value) if hexadecimal else value}")


def _load(args: argparse.Namespace) -> Program:
    return read_program(args.file, None if args.core is None else core_from(args))


def read_program(name: str, core: Core | None) -> Program:
    """Read assembly or a program file. Without a core, it is for the file's own, or `fast`."""
    with open_input(name) as file:
        data = file.read(MOST_BYTES + 1)
    try:
        if is_program_file(data):
            return load_program(data, core)
        return assemble(data, core or "fast")
    except AssemblyError as error:
        raise InvalidProgram(f"{name}:{error.line}:{error.column}: {error.cause}") from None
    except InvalidProgram as error:
        raise InvalidProgram(f"{name}: {error}") from None


def _inputs(program: Program, arguments: list[str]) -> list[int]:
    """Named ones go to their names, and the rest fill what is left, in order."""
    given: dict[str, str] = {}
    for name, _, text in (argument.partition("=") for argument in arguments if "=" in argument):
        if name not in program.inputs or name in given:
            known = ", ".join(program.inputs) or "none"
            raise InvalidArgument(f"{name} is given twice or is no input; the inputs are {known}")
        given[name] = text
    left = [name for name in program.inputs if name not in given]
    unnamed = [argument for argument in arguments if "=" not in argument]
    if len(unnamed) != len(left):
        known = ", ".join(program.inputs) or "none"
        raise InvalidArgument(f"the program's inputs are {known}, and it got {len(arguments)}")
    given.update(zip(left, unnamed, strict=True))
    return [_number(name, given[name]) for name in program.inputs]


def _number(name: str, text: str) -> int:
    try:
        return int(text, 10 if text.isdigit() else 0)
    except ValueError:
        raise InvalidArgument(f"{name} must be an integer, in decimal or after 0x") from None

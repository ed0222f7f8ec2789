"""A compiled program on the wire, and the checks that make a client's program safe to load.

They keep a program within its own place in the core's memories while it is loaded. What it does
once it runs is not checked: `server/tenancy.py` wipes whatever it could read.
"""

from __future__ import annotations

from dataclasses import astuple
from hashlib import sha256
from typing import Any, NamedTuple

from hw.spec import isa
from hw.spec.core import Core
from hw.spec.jobs import RunShape
from hw.spec.polynomials import Polynomial
from hw.spec.unit import Modulus
from pynq_driver.device.service.wire import (
    Malformed,
    pack_json,
    pack_list,
    unpack_json,
    unpack_list,
)
from pynq_driver.engine.compiler.packed import PackedBundles, PackedValues
from pynq_driver.engine.compiler.program import CompiledProgram, Segment
from pynq_driver.engine.supervisor.jobs import pieces
from pynq_driver.errors import InvalidProgram

_BUNDLE_BYTES = -(-isa.BUNDLE.width // 8)
_MOST_DESCRIPTION_BYTES = 1 << 16


class SentProgram(NamedTuple):
    """A program, with what its client states about it. Its digest covers both."""

    program: CompiledProgram
    bits: int
    """The width of each input."""
    cycles: int
    """What a group of jobs is expected to take."""
    public: bool
    """Whether it holds no secret and keeps its jobs apart, so that clients may share a block."""


def digest_of(packed: bytes) -> bytes:
    """Name a program by its contents, so that no name can come to mean another program."""
    return sha256(packed).digest()


def pack_program(sent: SentProgram) -> bytes:
    """Write a list of a description, the instructions, and then each table."""
    program = sent.program
    description = [
        astuple(program.shape),
        [
            [f"{int(m.value):x}", isinstance(m.value, Polynomial), m.plain_bits]
            for m in program.moduli
        ],
        [segment.words for segment in program.segments],
        list(program.segment_of.items()),
        *sent[1:],
    ]
    words = program.encode(0, range(isa.MODULUS_SLOTS), [0] * len(program.segments))
    instructions = b"".join([word.to_bytes(_BUNDLE_BYTES, "little") for word in words])
    tables = [bytes(PackedValues.of(each.values, each.words)) for each in program.segments]
    return pack_list([pack_json(description), instructions, *tables])


def unpack_program(packed: bytes, core: Core) -> SentProgram:
    """Read a program, or raise `InvalidArgument` unless this core can be loaded with it."""
    parts = unpack_list(packed, most=2 + core.table_entries)
    match parts and unpack_json(parts[0], list, _MOST_DESCRIPTION_BYTES):
        case [
            list(shape),
            list(moduli),
            list(widths),
            list(loads),
            int(bits),
            int(cycles),
            bool(public),
        ] if len(parts) == 2 + len(widths) and len(moduli) <= isa.MODULUS_SLOTS:
            bundles = _bundles(parts[1], core)
            program = CompiledProgram(
                _shape(shape, len(bundles), core),
                bundles,
                tuple(_modulus(each, core) for each in moduli),
                _segments(widths, parts[2:], core),
                dict(_load(each, len(bundles), len(widths)) for each in loads),
            )
            _require(0 < bits <= 32 * program.shape.words and cycles >= 0, "a length or a count")
            _check_relocation(program, core)
            return SentProgram(program, bits, cycles, public)
    raise Malformed("the frame lacks a program's description")


def _require(condition: object, what: str) -> None:
    if not condition:
        raise InvalidProgram(f"the service refuses the program: {what} does not fit its core")


def _bundles(data: bytes, core: Core) -> PackedBundles:
    count, rest = divmod(len(data), _BUNDLE_BYTES)
    _require(0 < count <= core.instructions and not rest, "the number of instructions")
    return PackedBundles([int.from_bytes(w, "little") for w in pieces(data, _BUNDLE_BYTES)], ())


def _shape(fields: list[Any], bundles: int, core: Core) -> RunShape:
    whole = len(fields) == len(RunShape.__dataclass_fields__)
    _require(whole and all(isinstance(each, int) and each >= 0 for each in fields), "the shape")
    shape = RunShape(*fields)
    in_registers = max(shape.inputs, shape.first_output + shape.outputs) <= core.registers
    sound = shape.fits(core) and in_registers and shape.entry < bundles and shape.secret <= 1
    # The key slots hold the service's own keys.
    _require(sound and not shape.keys, "the shape")
    return shape


def _modulus(fields: Any, core: Core) -> Modulus:
    match fields:
        case [str(digits), bool(binary), int(bits)] if (
            len(digits) <= core.width and 0 <= bits <= 32 * core.words
        ):
            try:
                value = int(digits, 16)
                modulus = Modulus(Polynomial(value) if binary else value, bits)
                core.setups(modulus)
            except (ValueError, ArithmeticError) as error:
                raise InvalidProgram(f"the service refuses the program: {error}") from None
            return modulus
    raise Malformed("the frame lacks a modulus")


def _segments(widths: list[Any], tables: list[bytes], core: Core) -> tuple[Segment, ...]:
    segments = []
    for words, data in zip(widths, tables, strict=True):
        known = isinstance(words, int) and 0 < words <= max(isa.LOAD_WORDS)
        _require(known and len(data) % (4 * words) == 0, "a table's width")
        segments.append(Segment(PackedValues(data, words), words))
    _require(sum(len(each.values) for each in segments) <= core.table_entries, "the table")
    return tuple(segments)


def _load(fields: Any, bundles: int, segments: int) -> tuple[int, int]:
    match fields:
        case [int(address), int(segment)] if 0 <= address < bundles and 0 <= segment < segments:
            return address, segment
    raise Malformed("the frame has a load that names no instruction or no table")


def _check_relocation(program: CompiledProgram, core: Core) -> None:
    """Each instruction must name one of the program's moduli, and encode at any address."""
    slots = [isa.MODULUS_SLOTS - 1] * len(program.moduli)
    try:
        words = program.encode(
            core.instructions - len(program.bundles),
            slots,
            [core.table_entries] * len(program.segments),
        )
    except IndexError:
        words = []
    _require(words and max(words) >> isa.BUNDLE.width == 0, "an instruction")

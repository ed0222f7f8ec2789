"""Assembly and program files: only our own errors, within stated limits."""

import json
import re
from functools import cache

import pytest
from hypothesis import strategies as st

import pynq_driver as ecc
from hw.spec import isa
from hw.spec.cores import PROCESSORS
from hw.spec.isa import Control, Op
from pynq_driver.custom import assembler, declarations, syntax, timing
from pynq_driver.custom.operations import CONVERSIONS
from tests.commands.conftest import command  # noqa: F401
from tests.trust.strategies import damaged, examples, integers

EVERYTHING = """\
.modulus 23
.modulus n = 2^5 - 1
.bits 32
.secret
.const N = 2 * (1 + 1)
.register spare = r20
.table t = 1, 2, 3, 4, 5, 6, 7, 8
.input x, k:word
.output r, w
MOVE r, 1
LOOP N
top: MUL r, r, r | BITS bit, k, step=1
LOAD e, t, bit, width=1
SELECT r, e, r, bit | DELAY 2
AGAIN
INVERT x
BRANCH bit, over
CALL twice
over: TAKE y
ENTER.n z, k
LEAVE.n w, z
ISZERO f, y
FAULT f, bits=3
STOP
twice: ADD r, r, r | RETURN
"""
NAMES = ["x", "k", "r", "t", "N", "n", "top", "over", "r0", "r63", "r64", "word", "P-256", "é²"]
HEADS = [*Op.__members__, *CONVERSIONS, *Control.__members__, "DELAY", "MUL.n", "MOVE.n", "TAKE.n"]
DIRECTIVES = [f".{name}" for name in declarations._DIRECTIVES]
MARKS = [*",:=|()+-*^;\n", "**", "width=", "base=", "SM2.order", "K-163", "\r", "\ud800"]

numbers = (
    integers.map(str) | integers.map(hex) | st.sampled_from(["9" * 5000, "1" * 900, "0x", "1²"])
)
expressions = st.recursive(
    numbers | st.just("N"),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from("+-*^"), inner),
    max_leaves=4,
)
repeated = st.builds(str.__mul__, st.sampled_from(["(", "-", "2^", "a", "a:"]), st.just(1500))
tokens = (
    st.sampled_from([*NAMES, *HEADS, *DIRECTIVES, *MARKS])
    | numbers
    | repeated
    | st.text(max_size=2)
)
operands = (
    st.sampled_from(NAMES) | st.sampled_from(["x", "r", "r1", "k:n", "width=1"]) | expressions
)
statements = st.builds(
    lambda head, rest: f"{head} {', '.join(rest)}",
    st.sampled_from(HEADS + DIRECTIVES),
    st.lists(operands, max_size=4),
)
cores = st.just("fast") | st.sampled_from(list(PROCESSORS))


@cache
def sources():
    return [EVERYTHING, ecc.assemble(EVERYTHING).disassemble()]


@st.composite
def changed_sources(draw):
    lines = draw(st.sampled_from(sources())).splitlines()
    for _ in range(draw(st.integers(1, 3))):
        at, other = (draw(st.integers(0, len(lines) - 1)) for _ in "ab")
        words = re.findall(r"[\w.]+|\S", lines[at]) or [""]
        match draw(st.integers(0, 5)):
            case 0:
                del lines[at]
            case 1:
                lines.insert(at, lines[other])
            case 2:
                lines[at] = f"{lines[at].partition(';')[0]} | {lines[other]}"
            case 3:
                lines.insert(at, draw(statements))
            case _:
                words[other % len(words)] = draw(tokens | operands)
                lines[at] = " ".join(words)
    return "\n".join(lines)


def read(reader, *arguments):
    """What is read can be listed, checked, saved and read again."""
    try:
        program = reader(*arguments)
    except ecc.InvalidProgram as error:
        assert len(str(error).encode()) < 1000
        return
    assert ecc.assemble(program.disassemble(), program.core).instructions == program.instructions
    assert ecc.load_program(program.to_bytes()).instructions == program.instructions
    assert f"{program!r} {ecc.check_constant_time(program)}".encode()


@examples(150)
def test_changed_assembly(device, draw):
    read(ecc.assemble, draw(changed_sources()), draw(cores))


@examples(150)
def test_generated_assembly(device, draw):
    head = draw(
        st.sampled_from(["", ".modulus SM2\n.input x, r\ntop:", ".raw\n.modulus SM2\ntop:"])
    )
    lines = st.lists(statements | st.lists(tokens, max_size=6).map(" ".join), max_size=3)
    text = head + "\n".join([*draw(lines), "STOP"])
    encoded = text.encode(draw(st.sampled_from(["utf-8", "utf-16"])), "replace")
    read(ecc.assemble, draw(st.just(text) | damaged(st.just(encoded))), draw(cores))


@cache
def saved():
    return ecc.assemble(EVERYTHING).to_bytes()


HOLE = "<text>"
json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | integers | tokens | st.just(HOLE),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(tokens, inner, max_size=3),
    max_leaves=4,
)
unwritable = st.sampled_from(
    ["9" * 5000, "1e999", *("[" * depth + "]" * depth for depth in (900, 980, 50_000))]
)


@st.composite
def changed_files(draw):
    contents = json.loads(saved())
    for _ in range(draw(st.integers(1, 2))):
        holder, key = contents, draw(st.sampled_from(list(contents)))
        while isinstance(inner := holder[key], list | dict) and inner and draw(st.integers(0, 3)):
            keys = list(inner) if isinstance(inner, dict) else range(len(inner))
            holder, key = inner, draw(st.sampled_from(keys))
        match draw(st.integers(0, 5)):
            case 0:
                del holder[key]
            case 1 if isinstance(holder, dict):
                holder[draw(tokens)] = holder.pop(key)
            case 2 | 3 if isinstance(inner, str) and re.fullmatch("[0-9a-f]+", inner):
                holder[key] = f"{int(inner, 16) ^ 1 << draw(st.integers(0, isa.BUNDLE.width)):x}"
            case 2 | 3 if isinstance(inner, int):
                holder[key] = draw(st.integers(0, 70))
            case _:
                holder[key] = draw(json_values)
    return json.dumps(contents).replace(f'"{HOLE}"', draw(unwritable))


@examples(250)
def test_changed_program_files(device, draw):
    read(ecc.load_program, draw(changed_files() | changed_files() | damaged(st.just(saved()))))


@pytest.mark.parametrize("core", ["fast", "divider", "lowpower"])
def test_the_source_that_is_changed_is_valid(core):
    assert ecc.load_program(ecc.assemble(EVERYTHING, core).to_bytes()).inputs == ("x", "k")


# Each makes a source that is read at the limit, and refused just beyond it.
LIMITS = {
    "too large to be a program": (2_000_000, lambda size: "NOP".ljust(size)),
    "100 characters": (100, lambda length: f"{'a' * length}: NOP"),
    "nested too deeply": (32, lambda depth: f"DELAY {'(' * depth}1{')' * depth}"),
    "limit is 4096 bits": (4096, lambda bits: f".const N = {1 << bits - 1:#x}\nNOP"),
    "value is too large": (4096, lambda bits: f".const H = {1 << bits - 2:#x}, N = H + H\nNOP"),
    "core holds 2048": (2048, lambda count: "NOP\n" * (count - 1)),
}


@pytest.mark.parametrize("cause", LIMITS)
def test_assembly_at_and_beyond_each_limit(cause):
    limit, make = LIMITS[cause]
    ecc.assemble(make(limit))
    with pytest.raises(ecc.InvalidProgram, match=cause):
        ecc.assemble(make(limit + 1))


def test_a_source_has_only_so_many_tokens(monkeypatch):
    assert syntax._MOST_TOKENS == 200_000
    monkeypatch.setattr(syntax, "_MOST_TOKENS", 50)
    ecc.assemble("NOP ; a comment has none\n" * 50)
    with pytest.raises(ecc.AssemblyError, match=r"line 51.*more than 50 names, numbers and marks"):
        ecc.assemble("NOP\n" * 51)


@pytest.mark.parametrize("source", ["NOP\n" * 1100, ".input x\n.output x, x, x\n" + "STOP\n" * 300])
def test_far_too_many_instructions_are_refused_before_they_are_timed(monkeypatch, source):
    monkeypatch.delattr(assembler, "with_waits")
    with pytest.raises(ecc.InvalidProgram, match="needs over 1024 instructions"):
        ecc.assemble(source, "lowpower")


def test_timing_keeps_no_record_of_the_past(monkeypatch):
    """Or each line would cost as much as all before it."""
    lengths, wait_for = [], timing.wait_for

    def watched(reservation, reserved):
        lengths.append(reserved.bit_length())
        return wait_for(reservation, reserved)

    monkeypatch.setattr(timing, "wait_for", watched)
    ecc.assemble(".modulus P-256\n.input x:word\n" + "MUL y, 1, 1\n" * 50, "divider")
    assert max(lengths[25:]) == max(lengths[:25]) > 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"padding": " " * 2_000_000}, "too large"),
        ({"padding": 10**9}, "more than 9 digits"),
        ({"version": True}, '"version"'),
        ({"core": "x" * 101}, '"core"'),
        ({"bits": "32\n.const N = 1"}, '"bits"'),
        ({"secret": "no"}, '"secret"'),
        ({"inputs": ["x", "x"]}, '"inputs"'),
        ({"outputs": ["r", "\ud800"]}, '"outputs"'),
        ({"labels": {"far": 2000}}, '"labels"'),
        ({"registers": {"a = r1\n.const b": 1}}, '"registers"'),
        ({"moduli": ["17"] * 5}, '"moduli"'),
        ({"tables": [["0"] * 2049]}, '"tables"'),
        ({"instructions": ["0"] * 2049}, '"instructions"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_field_of_a_file_is_held_to_its_kind(change, cause):
    with pytest.raises(ecc.InvalidProgram, match=cause):
        ecc.load_program(json.dumps(json.loads(saved()) | change))


def test_deep_nesting_and_long_files_through_the_command(command, tmp_path):  # noqa: F811
    (tmp_path / "deep.json").write_text('{"format": ' + "[" * 100_000)
    (tmp_path / "long.s").write_text("NOP".ljust(2_000_001))
    for name, cause in (
        ("deep.json", "not a program file"),
        ("long.s", "long.s: this is too large"),
    ):
        finished = command(f"check {name}", None)
        assert finished.status == 2 and cause in finished.err

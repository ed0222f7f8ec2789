"""Assembly, its round trip, program files, stepping, waveforms and their commands."""

import json
import random
import re
from dataclasses import replace

import pytest

import pynq_driver as ecc
from hw.spec.cores import FAST
from hw.spec.jobs import FINISH_CYCLES
from pynq_driver.engine.compiler.cache import compile_routine
from tests import formulas as programs
from tests.commands.conftest import command  # noqa: F401

POWER = """\
; x to the k
.modulus 23
.const LENGTH = 2 * 4
.input x, k:word
.output r
        MOVE r, 1
        LOOP LENGTH
square: MUL r, r, r | BITS bit, k, step=1
        MUL t, r, x
        SELECT r, t, r, bit
        AGAIN
"""
PRIMES = (23, *(ecc.get_curve(name).p for name in ("P-256", "brainpoolP256r1", "P-521")))


def random_source(seed):
    """A program of one operation a line, and the same on integers."""
    draw, p = random.Random(seed), PRIMES[seed % 4]
    names = list("abcde")
    values = {name: draw.choice([0, 1, p - 1, draw.randrange(p)]) for name in names}
    inputs, lines = list(values.values()), [f".modulus {p}", f".input {', '.join(names)}"]
    for index in range(30):
        d, a, b, c = draw.choices(names, k=4)
        x, y, z, number = values[a], values[b], values[c], draw.randrange(-3, 4)
        line, value = draw.choice(
            [
                (f"ADD {d}, {a}, {b}", x + y),
                (f"SUB {d}, {a}, {number}", x - number),
                (f"MUL {d}, {a}, {b}", x * y),
                (f"MADD {d}, {a}, {b}, {c}", x * y + z),
                (f"MOVE {d}, {a}", x),
                (f"EQUAL f, {a}, {b}\nSELECT {d}, {c}, {a}, f", z if x == y else x),
                (f"LEAVE w, {a}\nENTER {d}, w", x),
                (f"MOVE t, {a}\nLOOP 3\nMUL t, t, t\nAGAIN\nMOVE {d}, t", x**8),
                (f"MOVE t, {a}\nCALL cube\nMOVE {d}, t", x**3),
                (
                    f"ISZERO f, {a}\nBRANCH f, skip{index}\nINVERT {d}, {a}\nskip{index}:",
                    pow(x, -1, p) if x else values[d],
                ),
                (f"INVERT 2\nlater{index}: MUL t, {a}, 2\nTAKE u\nMUL {d}, t, u", x),
            ]
        )
        lines.append(line)
        values[d] = value % p
    lines += [f".output {', '.join(names)}", "STOP", "cube: MUL u, t, t", "MUL t, u, t | RETURN"]
    return "\n".join([*lines, "MOVE t, a", "RETURN"]), inputs, tuple(values.values())


@pytest.mark.parametrize("seed", range(24))
def test_plain_sequential_assembly_is_right(model, rtl, seed):
    source, inputs, expected = random_source(seed)
    program = ecc.assemble(source)
    assert program(model, *inputs) == program(rtl, *inputs) == expected
    assert model.last_run.cycles == rtl.last_run.cycles
    assert ecc.assemble(program.disassemble()).instructions == program.instructions


def test_independent_lines_do_not_wait_and_a_bundle_reads_old_values(model):
    head = ".modulus P-256\n.input a, b\n.output a, b\n"
    listing = ecc.assemble(head + "MUL c, a, a\nMUL d, b, b\nADD a, c, d").disassemble()
    assert re.search(r"MUL c, a, a +;.*\n +MUL d, b, b \| DELAY 11 ", listing)
    assert ecc.assemble(head + "MUL a, b, b | ADD b, a, a")(model, 3, 5) == (25, 6)


@pytest.mark.full
@pytest.mark.usefixtures("rtl")
def test_a_product_between_invert_and_take():
    """The lowpower core's one unit multiplies in the register that holds its inverse."""
    source = ".modulus 23\n.input x\n.output y, z\nINVERT x\nMUL z, x, x\nTAKE y"
    for backend in ("model", "rtl"):
        with ecc.connect(backend, "lowpower") as device:
            assert ecc.assemble(source, device.core)(device, 4) == (6, 16)


def test_tables_moduli_and_faults(device):
    source = """
        .modulus p = 2^5 - 1
        .modulus n = P-192.order
        .table squares = 0, 1, 4, 9
        .input i:word
        .output s, big
        LOAD s, squares, i, width=2
        ENTER.n big, i
        SUB.n big, 0, big
        EQUAL odd, i, 3
        FAULT odd, bits=6
    """
    program = ecc.assemble(source)
    if device.backend == "software":
        with pytest.raises(ecc.InvalidArgument, match="try model"):
            program(device, 2)
        return
    assert program(device, 2) == (4, ecc.get_curve("P-192").order - 2)
    with pytest.raises(ecc.ProgramFault, match="0x06"):
        program(device, 3)
    with pytest.raises(ecc.DivisionByZero):
        ecc.assemble(".modulus 23\n.input x\nINVERT y, x")(device, 23)


@pytest.mark.parametrize("name", ["sign", "verify", "exchange"])
def test_the_built_in_programs_round_trip(name):
    routine = getattr(programs, name)(ecc.get_curve("P-384"))
    code = compile_routine(routine, FAST, 1)
    names = {"inputs": (), "outputs": (), "registers": {}, "labels": {}}
    again = ecc.assemble(ecc.Program(core=FAST, bits=384, _code=code, **names).disassemble())

    def contents(program):
        segments = [(list(each.values), each.words) for each in program.segments]
        return program.shape, list(program.bundles), program.moduli, segments, program.segment_of

    assert contents(again._code) == contents(code)


@pytest.mark.parametrize(
    "source",
    [
        "\ufeff" + POWER,
        POWER.encode("utf-8-sig"),
        POWER.encode("utf-16"),
        POWER.replace("\n", "\r\n").encode(),
        POWER.replace("\n", "\r"),
        POWER.replace(" ", "\t"),
        POWER.lower(),
        POWER.replace(".input", ".INPUT").replace("step", "Step").rstrip(),
        POWER.replace("; x", "# caf\xe9").encode("latin-1"),
    ],
)
def test_however_it_was_saved(source):
    assert ecc.assemble(source).instructions == ecc.assemble(POWER).instructions


@pytest.mark.parametrize(
    ("text", "line", "column", "cause"),
    [
        ("  MULT y, x, x", 3, 3, "did you mean MUL"),
        ("MUL y, x", 3, 1, "has 2 operands here, and takes d, a, b"),
        ("MUL y x, x", 3, 7, "comma is missing"),
        ("MUL y,, x", 3, 7, "operand is missing"),
        ("MUL y, x, $", 3, 11, "unexpected character"),
        ("MUL 3, x, x", 3, 5, "expected a register"),
        ("MUL r64, x, x", 3, 5, "r0 to r63"),
        ("ADD total, x, x\nMUL y, totl, x", 4, 8, "never given a value: did you mean total"),
        ("ADD y, x, 0x", 3, 11, "not a number"),
        ("ADD y, x, 9^9^9", 3, 15, "too large"),
        ("ADD y, x, (1", 3, 12, r"'\)' is missing"),
        ("ADD y, x, k", 3, 11, "use ENTER"),
        ("BITS y, x", 3, 9, "use LEAVE"),
        ("BITS y, k, width=8", 3, 18, "from 0 to 7"),
        ("LOOP 1025\nBITS y, k, step=1\nAGAIN", 4, 1, "beyond bit 1023"),
        ("BITS y, k, wide=1", 3, 12, "unknown option"),
        ("MUL.q y, x, x", 3, 1, "no .modulus is named q"),
        ("ADD y, x, x | SUB z, x, x", 3, 15, "both need lane 1"),
        ("ADD y, x, x | MUL y, x, x", 3, 15, "same register"),
        ("MUL z, x, x | INVERT y, x", 3, 15, "give it a line"),
        ("top: JUMP tpo", 3, 11, "did you mean top"),
        ("a: NOP\na: NOP", 4, 1, "already defined"),
        ("AGAIN", 3, 1, "no LOOP"),
        ("LOOP 0\nAGAIN", 3, 6, "from 1 to 4096"),
        ("LOOP 2\n" * 5 + "AGAIN\n" * 5, 7, 1, "loops nest"),
        ("LOOP 2\nADD x, x, x", 3, 1, "no AGAIN"),
        ("f: CALL f", 3, 4, "calls nest"),
        ("CALL f\nf: RETURN", 4, 4, "is a STOP missing"),
        ("TAKE y", 3, 1, "no INVERT"),
        (".table t = 1, 2\nLOAD y, t, k, width=2", 4, 9, "beyond the 2 entries"),
        (".table t = 1, 2\nLOOP 2\nLOAD y, t, k, width=1\nAGAIN", 5, 9, "each turn"),
        (".output y\nNOP", 3, 9, "never given a value"),
        (".ouput x", 3, 1, "did you mean .output"),
        (".modulus q = 21", 3, 14, "prime"),
        (".const x = 1\nNOP", 2, 8, "already defined"),
        ("\n".join(f"MOVE v{n}, x" for n in range(70)), 64, 6, "64 registers"),
        ("", 1, 1, "no instructions"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_errors_give_line_column_and_cause(text, line, column, cause):
    with pytest.raises(ecc.AssemblyError, match=cause) as raised:
        ecc.assemble(f".modulus 23\n.input x, k:word\n{text}")
    assert str(raised.value).startswith(f"line {line}, column {column}: ")


def test_what_the_core_cannot_hold_or_do(model):
    with pytest.raises(ecc.InvalidProgram, match="3001 instructions; the fast core holds 2048"):
        ecc.assemble("NOP\n" * 3000)
    plain = replace(FAST, name="plain", units=FAST.units[:2])
    with pytest.raises(ecc.AssemblyError, match=r"line 3.*plain core has no INVERT"):
        ecc.assemble(".modulus 23\n.input x\nINVERT y, x", plain)
    with pytest.raises(ecc.InvalidArgument, match="for the plain core"):
        ecc.assemble("NOP", plain)(model)


def test_damaged_source_gets_an_assembly_error():
    draw = random.Random(0)
    pieces = re.findall(r"\w+|\W", POWER + random_source(0)[0][-400:] + ".raw .table .register")
    for _ in range(600):
        parts = re.findall(r"\w+|\W", POWER)
        for _ in range(draw.randrange(1, 4)):
            parts[draw.randrange(len(parts))] = draw.choice(pieces)
        try:
            program = ecc.assemble("".join(parts))
        except ecc.AssemblyError as error:
            assert error.line >= 1 and error.column >= 1
        else:
            assert ecc.load_program(program.to_bytes()).instructions == program.instructions


@pytest.mark.parametrize("backend", ["model", "rtl", "virtual"])
def test_an_endless_loop_ends_at_the_limit(request, backend):
    device = request.getfixturevalue(backend)
    with pytest.raises(ecc.CycleLimitReached, match="5,000 cycles"):
        ecc.assemble("again: JUMP again")(device, cycle_limit=5000)
    power = ecc.assemble(POWER)
    assert power(device, 5, 13) == pow(5, 13, 23)
    cycles = device.last_run.cycles
    assert power(device, 5, 13, cycle_limit=cycles) == pow(5, 13, 23)
    with pytest.raises(ecc.CycleLimitReached):
        power(device, 5, 13, cycle_limit=cycles - 1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 3}, "version 3"),
        ({"format": "other"}, "not a program file"),
        ({"build": "0"}, "assemble its source again"),
        ({"instructions": ["zz"]}, "cannot read"),
        ({"instructions": ["0"], "labels": {}}, "past its end"),
        ({"loads": {}}, "cannot read"),
        ({"moduli": [], "plain_bits": []}, "needs a modulus"),
        ({"bits": None}, "cannot read"),
        ({"first_output": 64}, "r0 to r63"),
    ],
)
def test_bad_program_files(change, cause):
    data = ecc.assemble(POWER).to_bytes()
    with pytest.raises(ecc.InvalidProgram, match=cause):
        ecc.load_program(json.dumps(json.loads(data) | change))
    with pytest.raises(ecc.InvalidProgram, match="cut short"):
        ecc.load_program(data[:-9])


def test_a_program_file_cannot_name_python_to_run(tmp_path):
    (tmp_path / "own.py").write_text("open(__file__ + '.ran', 'w').close()\n")
    contents = json.loads(ecc.assemble(POWER).to_bytes()) | {"core": f"{tmp_path}/own.py:X"}
    with pytest.raises(ecc.InvalidProgram, match="not one of the package's"):
        ecc.load_program(json.dumps(contents))
    assert not (tmp_path / "own.py.ran").exists()


def test_commands_take_the_core_from_a_program_file(command, tmp_path):  # noqa: F811
    (tmp_path / "power.s").write_text(POWER)
    assert command("asm power.s --core divider --out power.json", None).status == 0
    assert command("run power.json 2 3", "model").out.startswith(b"r = 8\n")
    assert command("disasm power.json", None).status == 0
    assert "of the divider core" in command("run power.json 2 3 --core fast", "model").err


def test_stepping(model):
    program = ecc.assemble(POWER)
    stepper = program.stepper(5, 0b11000001)
    assert stepper.values == {"x": 5, "k": 0b11000001} and stepper.cycle == 0
    powers = [stepper.run("square").values["r"] for _ in range(4)]
    assert powers == [1, 5, 5**3 % 23, 5**6 % 23] and stepper.line == 8
    assert stepper.instruction.startswith("MUL r, r, r | BITS bit, k")
    assert "r   = 8" in str(stepper) and len(stepper.memory) == 64
    with pytest.raises(ecc.InvalidArgument, match="not stopped"):
        stepper.result  # noqa: B018
    assert stepper.run().result == program(model, 5, 0b11000001) == pow(5, 0b11000001, 23)
    around = program._code.shape.group_cycles(1) + FINISH_CYCLES
    assert stepper.step().cycle + around == model.last_run.cycles

    pipelined = ecc.assemble(".modulus P-256\n.input x\nMUL y, x, x\nMUL z, x, x").stepper(3)
    while "y" not in pipelined.in_flight:
        pipelined.step()
    assert pipelined.in_flight["y"] == pipelined.cycle + 11 and pipelined.values["y"] == 0
    with pytest.raises(ecc.CycleLimitReached):
        ecc.assemble("a: JUMP a").stepper().run(cycle_limit=100)


def test_commands(command, tmp_path):  # noqa: F811
    (tmp_path / "power.s").write_text(POWER)
    for _ in range(2):
        assert command("asm power.s --out power.json --force", None).status == 0
    assert command("run power.json k=3 0x2", "model").out.startswith(b"r = 8\n")
    assert command("run power.s --hex 2 4", "model").out.startswith(b"r = 0x10\n")
    assert command("run power.s 2 3 --trace", None).out.endswith(b"STOP | DELAY 2\nr = 8\n")
    (tmp_path / "raw.s").write_bytes(command("disasm power.json", None).out)
    assert b" = 8\n" in command("run raw.s 2 3", "model").out

    (tmp_path / "bad.s").write_text("NOP\n  MULT a\n")
    (tmp_path / "endless.s").write_text("a: JUMP a\n")
    for line, cause in (
        ("asm power.s --out power.s", "--force"),
        ("asm bad.s --out power.json --force", "bad.s:2:3: unknown instruction"),
        ("asm missing.s", "missing.s"),
        ("run power.s 2 --backend model", "inputs are x, k"),
        ("run power.s 2 y=1 --backend model", "no input"),
        ("run power.s 2 two --backend model", "k must be an integer"),
        ("run endless.s --cycle-limit 99 --backend model", "99 cycles"),
        ("run power.s 2 3 --waveform power.vcd --backend model", "only to rtl"),
    ):
        finished = command(line, None)
        assert finished.status == 2 and cause in finished.err, line
    assert (tmp_path / "power.s").read_text() == POWER
    assert ecc.load_program((tmp_path / "power.json").read_bytes()).inputs == ("x", "k")


@pytest.mark.full
def test_a_waveform_shows_the_product(rtl, command, tmp_path):  # noqa: F811
    (tmp_path / "square.s").write_text(".modulus P-256\n.input x\n.output y\nMUL y, x, x\n")
    assert "--force" in command("run square.s 5 --waveform square.s", None).err
    for _ in range(2):
        assert command("run square.s 1234567 --waveform square.vcd --force", None).status == 0
    text = (tmp_path / "square.vcd").read_text()
    names = re.findall(r"\$var wire +\d+ (\S+) (\S+)", text)
    responses = {code for code, name in names if name == "response__value"}
    assert responses & set(re.findall(rf"^b0*{1234567**2:b} (\S+)$", text, re.MULTILINE))
    assert not [name for _, name in names if re.search(r"\$\d", name)]


def test_serial_lines_last_until_their_results_arrive(model):
    source = ".serial\n.modulus P-256\n.input x\n.output x\nMUL x, x, x\nREDUCE x, x | STOP"
    assert ecc.assemble(source)(model, 7) == 49
    assert "MUL x, x, x | DELAY 11" in ecc.assemble(source).disassemble()


def test_a_modulus_has_bits_of_its_own_only_in_raw_assembly(model):
    source = ".modulus 2^255 - 19, bits=257\n.input x\n.output x\nMUL x, x, x\nREDUCE x, x | STOP"
    p = 2**255 - 19
    assert ecc.assemble(f".serial\n{source}")(model, 7) == 49 * pow(2, -264, p) % p
    with pytest.raises(ecc.AssemblyError, match=r"only in \.raw"):
        ecc.assemble(source)


def test_an_error_quotes_its_line_as_text():
    with pytest.raises(ecc.AssemblyError) as raised:
        ecc.assemble("\r\n.modulus 23\r\n.input x\r\n\tMULL x, x, x ; \x1b[2J\r\n")
    assert str(raised.value).splitlines()[1:] == ["    MULL x, x, x ;  [2J"]

"""A register that is read before it is written is refused, on whichever path that happens."""

import json

import pytest

import pynq_driver as ecc
from hw.spec.cores import FAST
from hw.spec.isa import Op
from hw.spec.unit import Modulus

HEAD = ".modulus 83\n.input x, y, k:word\n.output z\n"
RAW = ".raw\n.modulus 83\n.input r0, r1\n.output r2\n"
ADD_LATENCY = FAST.behaviour(Op.ADD, FAST.setups(Modulus(83, 32))).latency
UNSET = "z can be read here before"
NO_OUTPUT = "the output z may have no value"


@pytest.mark.parametrize(
    ("body", "line", "cause"),
    [
        ("MUL xy, x, y\nSUB z, z, xy", 5, UNSET),
        ("ADD t, z, x\nMOVE z, t", 4, UNSET),
        ("MUL z, x, y | ADD t, z, x", 4, UNSET),
        ("LOOP 3\nADD z, z, x\nAGAIN", 5, UNSET),
        ("JUMP on\nMOVE z, x\non: ADD z, z, y", 6, UNSET),
        ("BRANCH k, on\nMOVE z, x\non: ADD z, z, y", 6, UNSET),
        ("CALL f\nMOVE z, x\nCALL f\nSTOP\nf: ADD t, z, y\nRETURN", 8, UNSET),
        ("CALL f\nADD z, z, 1\nSTOP\nf: BRANCH k, back\nMOVE z, x\nback: RETURN", 5, UNSET),
        ("SELECT z, x, z, k", 4, UNSET),
        ("INVERT z, z", 4, UNSET),
        ("BRANCH f, on\non: ISZERO f, x\nMOVE z, x", 4, "f can be read here"),
        (".table t = 1, 2\nLOAD z, t, i, width=1\nMOVE i, k", 5, "i can be read here"),
        ("TAKE z\nINVERT x\nTAKE z", 4, "before any INVERT"),
        ("BRANCH k, on\nINVERT x\non: TAKE z", 6, "before any INVERT"),
        ("BRANCH k, done\nMOVE z, x\ndone: STOP", 3, NO_OUTPUT),
        ("STOP\nMOVE z, x", 3, NO_OUTPUT),
        ("ADD x, x, y", 3, "z is read but never given a value"),
    ],
)
def test_it_is_refused_with_its_line(body, line, cause):
    with pytest.raises(ecc.AssemblyError, match=cause) as caught:
        ecc.assemble(HEAD + body)
    assert caught.value.line == line


@pytest.mark.parametrize(
    ("body", "line", "cause"),
    [
        ("ADD r2, r0, r9 | DELAY 99\nSTOP", 5, "r9 can be read"),
        ("ADD r3, r0, r1 | DELAY 99\nSTOP", 4, "the output r2"),
        (f"ADD r3, r0, r1 | DELAY {ADD_LATENCY - 2}\nMOVE r2, r3 | DELAY 9\nSTOP", 6, "lands"),
        ("ADD r3, r0, r1 | WAIT\nMOVE r2, r3 | DELAY 9\nSTOP", 6, "lands"),
    ],
)
def test_raw_assembly_is_held_to_the_cores_timing(body, line, cause):
    with pytest.raises(ecc.AssemblyError, match=cause) as caught:
        ecc.assemble(RAW + body)
    assert caught.value.line == line


@pytest.mark.parametrize(
    ("source", "inputs", "result"),
    [
        (HEAD + "BRANCH k, a\nMOVE z, x | JUMP b\na: MOVE z, y\nb: ADD z, z, 1", (5, 8, 1), 9),
        (HEAD + "JUMP b\na: ADD z, z, y\nSTOP\nb: MOVE z, x | JUMP a", (5, 8, 0), 13),
        (HEAD + "CALL f\nADD z, z, 1\nSTOP\nf: MUL z, x, y\nRETURN", (5, 8, 0), 41),
        (
            HEAD + "CALL f\nMOVE z, x\nCALL f\nADD z, z, t\nSTOP\nf: MOVE t, y\nRETURN",
            (5, 8, 0),
            13,
        ),
        (HEAD + "LOOP 2\nADD z, x, y\nAGAIN", (5, 8, 0), 13),
        (
            RAW + f"ADD r3, r0, r1 | DELAY {ADD_LATENCY - 1}\nMOVE r2, r3 | DELAY 9\nSTOP",
            (5, 8),
            13,
        ),
        (RAW + "ADD r3, r0, r1 | LOOP 20\nAGAIN\nMOVE r2, r3 | DELAY 9\nSTOP", (5, 8), 13),
    ],
)
def test_sound_programs_and_their_files_run(model, source, inputs, result):
    assert ecc.load_program(ecc.assemble(source).to_bytes())(model, *inputs) == result


def test_a_result_that_waits_in_a_register_of_the_assemblers_counts_too():
    with pytest.raises(ecc.AssemblyError, match=r"line 6.*before any INVERT"):
        ecc.assemble(HEAD + "BRANCH k, on\nINVERT x\non: TAKE z", "lowpower")


def test_a_program_file_is_held_to_it_too():
    contents = json.loads(ecc.assemble(RAW + "ADD r2, r0, r1 | DELAY 99\nSTOP").to_bytes())
    contents["inputs"] = ["r0"]
    with pytest.raises(ecc.InvalidProgram, match="r1 can be read here"):
        ecc.load_program(json.dumps(contents))

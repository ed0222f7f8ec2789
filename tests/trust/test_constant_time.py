"""The static check: on the built-in programs, on programs that leak, and against the model."""

import random
from collections import Counter
from importlib import import_module
from itertools import product

import pytest

import pynq_driver as ecc
from hw.spec.cores import FAST, PROCESSORS
from pynq_driver.crypto.formulas import routines as shared
from pynq_driver.crypto.formulas.formula import Formula
from pynq_driver.crypto.schemes.families import family_of
from pynq_driver.engine.backends.model.machine import Machine, Memories
from pynq_driver.engine.compiler import taint
from pynq_driver.engine.compiler.cache import compile_routine
from pynq_driver.engine.compiler.moduli import setups_for
from pynq_driver.engine.compiler.routine import Routine
from tests import formulas as programs
from tests.commands.conftest import command  # noqa: F401
from tests.core.random_programs import RandomProgram, value_below
from tests.trust.cores import each_core, skip_unless_served
from tests.trust.small_curves import COFACTOR_CURVE

PRIME_CURVES = [name for name in ecc.curve_names() if not ecc.get_curve(name).binary]


def private_routines(curve):
    """Found, not listed, so that a new one is checked too."""
    family = family_of(curve)
    if not hasattr(family, "curve"):
        module = import_module(f"{type(family).__module__}.routines")
        routines = [each for each in vars(module).values() if isinstance(each, Routine)]
    else:
        homes = (
            family.signature.sign.equations.__module__,
            "pynq_driver.crypto.schemes.ecdh.routines",
        )
        if curve in ("secp256k1", "P-256"):
            homes += ("pynq_driver.crypto.schemes.ecdsa.recovery_routines",)
        members = [
            each for home in (shared, *map(import_module, homes)) for each in vars(home).values()
        ]
        formulas = {each.equations: each for each in members if isinstance(each, Formula)}
        masked = [each.masked for each in formulas.values() if each.blinded]
        routines = [each(family.curve) for each in (*formulas.values(), *masked)]
    return [routine for routine in routines if routine.secret]


def assert_constant_time(core, curve, contexts):
    with ecc.connect("model", core) as device:
        skip_unless_served(device, curve)
    routines = private_routines(curve)
    assert routines
    for routine in routines:
        code = compile_routine(routine, core, contexts)
        assert taint.findings(code, core) == [], routine.name


@pytest.mark.parametrize(
    ("curve", "contexts"),
    [
        *product(["P-256", "X25519"], [1, FAST.contexts]),
        *product(["SM2", "P-384", COFACTOR_CURVE], [1]),
    ],
    ids=lambda value: str(getattr(value, "name", value)),
)
@each_core
def test_the_built_in_programs(core, curve, contexts):
    assert_constant_time(core, curve, contexts)


@pytest.mark.full
@pytest.mark.parametrize("curve", [*PRIME_CURVES, "X25519", COFACTOR_CURVE], ids=str)
@each_core
def test_the_built_in_programs_on_every_curve(core, curve):
    for contexts in range(1, core.contexts + 1):
        assert_constant_time(core, curve, contexts)


def test_every_step_on_a_private_key_is_found():
    found = {routine.name for routine in private_routines("SM2")}
    assert found >= {"sign", "public_point", "exchange", "multiply", "mix_secrets", "fold_scalar"}


def raw(lines, core="fast"):
    """k arrives in r0 and the public x in r1. The lines may branch to `end`."""
    head = ".raw\n.modulus 23\n.input k, x\n.table t = 0, 1\n"
    tail = "\nend: WAIT | DELAY 70\nSTOP"
    return ecc.assemble(head + lines.replace("; ", "\n") + tail, core)


def on(register):
    return f"TEST {register} | DELAY 3; BRANCH end; NOP"


DONE = "| DELAY 30"
# Each leaks, and no longer does once the first text is replaced by the second.
LEAKS = {
    "branch": (on("k"), "TEST k", "TEST x"),
    "sum": (f"ADD a, x, k {DONE}; {on('a')}", "x, k", "x, x"),
    "addend": (f"MADD a, x, x, k {DONE}; {on('a')}", "x, k", "x, x"),
    "digit": (f"BITS a, k {DONE}; {on('a')}", "a, k", "a, x"),
    "comparison": (f"EQUAL a, x, k {DONE}; {on('a')}", "x, k", "x, x"),
    "selecting": (f"SELECT a, x, x, k {DONE}; {on('a')}", "x, k", "x, x"),
    "selected": (f"SELECT a, x, k, x {DONE}; {on('a')}", "k, x", "x, x"),
    "table index": (f"LOAD a, t, k, width=1 {DONE}; {on('a')}", "width=1", "width=0"),
    "inverse": (f"INVERT k | WAIT {DONE}; TAKE a {DONE}; {on('a')}", "INVERT k", "INVERT x"),
    "overwritten too late": (f"MOVE k, x | DELAY 2; {on('k')}", "DELAY 2", "DELAY 3"),
    "slow overwrite": (f"MUL k, x, x | DELAY 18; {on('k')}", "DELAY 18", "DELAY 19"),
    "read in the same bundle": (f"MOVE k, x | MUL a, k, k {DONE}; {on('a')}", "k, k", "x, x"),
    "landing last": (f"MUL a, k, k; MOVE a, x {DONE}; {on('a')}", "k, k;", f"k, k {DONE};"),
    "tested again too late": ("TEST k; TEST x | DELAY 2; BRANCH end", "DELAY 2", "DELAY 3"),
    "tested just in time": ("TEST k | DELAY 3; BRANCH end", "DELAY 3", "DELAY 2"),
    "in flight over a jump": (f"MUL x, k, k | JUMP a; a: NOP {DONE}; {on('x')}", "k, k", "x, x"),
    "landing in a wait": (
        f"INVERT x | DELAY 3; MUL x, k, k | WAIT; {on('x')}",
        "INVERT x",
        "NOP",
    ),
    "a wait that is soon over": (
        f"INVERT x | LOOP 500; top: AGAIN top; MUL k, x, x | WAIT; {on('k')}",
        "x | WAIT",
        f"x | WAIT {DONE}",
    ),
    "third turn": (
        f"MOVE a, x | LOOP 3 {DONE}; top: {on('x')}; MOVE x, a; MOVE a, k | AGAIN top {DONE}",
        "LOOP 3",
        "LOOP 1",
    ),
    "outer loop": (
        f"LOOP 2; top: {on('x')}; LOOP 1; in: MOVE x, k | AGAIN in {DONE}; AGAIN top",
        "LOOP 2",
        "LOOP 1",
    ),
    "one path of two": (
        f"TEST x | DELAY 3; BRANCH over; MOVE k, x {DONE}; over: {on('k')}",
        "BRANCH over",
        "NOP",
    ),
    "second call": (
        f"CALL f; MOVE x, k {DONE}; CALL f; JUMP end; f: {on('x')}; RETURN",
        "CALL f; JUMP",
        "JUMP",
    ),
    "after a return": (
        f"MOVE a, k | CALL f {DONE}; MOVE a, k | CALL f {DONE}; {on('b')}; JUMP end; "
        f"f: MOVE b, a | RETURN {DONE}",
        "; MOVE a, k",
        "; MOVE a, x",
    ),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_secret_that_reaches_a_branch(name):
    lines, flaw, cure = LEAKS[name]
    (leak,) = ecc.check_constant_time(raw(lines), secret="k").leaks
    assert (leak.reaches, leak.inputs, leak.instruction) == ("branch", ("k",), "BRANCH end")
    assert ecc.check_constant_time(raw(lines.replace(flaw, cure)), secret="k")
    assert ecc.check_constant_time(raw(lines), secret=[])


@pytest.mark.parametrize("lines", [on("r9"), f"TAKE a {DONE}; {on('a')}; INVERT x {DONE}"])
def test_what_the_program_never_wrote_counts_as_secret(lines, monkeypatch):
    with pytest.raises(ecc.AssemblyError, match="before"):
        raw(lines)
    monkeypatch.setattr("pynq_driver.custom.assembler.check_set_before_read", lambda *_: None)
    (leak,) = ecc.check_constant_time(raw(lines), secret=[]).leaks
    assert leak.inputs == () and "an earlier job" in leak.cause


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("MUL a, k, k | DELAY 5; MUL b, x, x", "collides"),
        ("MUL a, k, k | DELAY 15; MOVE a, x", "collides"),
        (f"INVERT k {DONE}; TAKE a", "inverter may still be busy"),
        ("INVERT k | WAIT | DELAY 2; TAKE a", "inverter may still be busy"),
        ("MOVE x, k | STOP", "result in flight"),
    ],
)
def test_undefined_behaviour_fails(lines, cause):
    (leak,) = ecc.check_constant_time(raw(lines)).leaks
    assert leak.reaches == "undefined" and cause in leak.cause


def test_a_product_can_be_taken_in_place_of_an_inverse():
    """In the first cycle in which the lowpower core's unit is free again."""
    lines = f"INVERT x | WAIT {DONE}; MUL b, k, k | DELAY 35; TAKE a {DONE}; {on('a')}"
    (leak,) = ecc.check_constant_time(raw(lines, "lowpower"), secret="k").leaks
    assert (leak.reaches, leak.inputs) == ("branch", ("k",))


@pytest.mark.parametrize(
    ("core", "curve", "role"),
    [
        ("nist", "P-256", "inverter"),
        ("sm2", "SM2", "inverter"),
        ("divider", "P-256", "divider"),
        ("lowpower", "P-256", "arithmetic"),
    ],
)
def test_the_paper_cores_inverters_are_flagged(core, curve, role):
    @ecc.program(curve)
    def mixed(k, x):
        return x.inverse() + k * k

    assert ecc.check_constant_time(mixed)
    assert ecc.check_constant_time(mixed, secret="k", core=core)
    (leak,) = ecc.check_constant_time(mixed, core=core).leaks
    assert (leak.reaches, leak.inputs, leak.line) == ("unit", ("x",), None)
    assert leak.cause == f"the variable-time {role} depends on x"


@pytest.mark.parametrize(
    ("core", "line"), [("divider", "DIVIDE x, k"), ("divider", "DIVIDE k, x"), ("sm2", "RECODE k")]
)
def test_so_are_their_other_variable_time_operations(core, line):
    source = f".raw\n.modulus SM2\n.input k, x\n{line} | WAIT {DONE}\nSTOP"
    (leak,) = ecc.check_constant_time(ecc.assemble(source, core), secret="k").leaks
    assert (leak.reaches, leak.inputs, leak.line) == ("unit", ("k",), 4)


def test_so_is_the_binary_cores_inverter():
    core = PROCESSORS["binary"]
    code = compile_routine(programs.add_points(ecc.get_curve("K-163")), core, 1)
    assert {each.detail for each in taint.findings(code, core) if each.inputs} == {"inverter"}


def cycles_on_the_model(made, inputs, draw):
    """With noise in the registers that no input goes to."""
    code, core = made.code, made.core
    table = [value for segment in code.segments for value in segment.values]
    words = code.encode(0, range(len(code.moduli)), code.bases)
    memories = Memories(
        words.__getitem__, table.__getitem__, lambda slot: setups_for(core, code.moduli[slot])
    )
    noise = [value_below(draw, 1 << core.width) for _ in range(core.registers - len(inputs))]
    machine = Machine(core, memories, [[value] for value in inputs + noise], 0, code.shape.contexts)
    machine.run(10**8)
    return machine.cycles


@pytest.mark.parametrize("count", [40, pytest.param(1800, marks=pytest.mark.full)])
def test_inputs_that_it_clears_do_not_change_the_models_cycles(count):
    tally, draw = Counter(), random.Random(0)
    for seed in range(count):
        core = list(PROCESSORS.values())[seed % len(PROCESSORS)]
        made = RandomProgram(core, seed, size=draw.choice([8, 14]))
        found = taint.findings(made.code, core)
        if any(each.leftovers for each in found):
            continue
        flagged, public = {index for each in found for index in each.inputs}, made.job()

        def cycles(*, varying_flagged, made=made, flagged=flagged, public=public):
            fresh = enumerate(made.job())
            job = [v if (i in flagged) == varying_flagged else public[i] for i, v in fresh]
            return cycles_on_the_model(made, job, draw)

        assert len({cycles(varying_flagged=False) for _ in range(6)}) == 1, f"seed {seed}"
        tally["with a sink"] += bool(flagged)
        tally["leaking"] += len({cycles(varying_flagged=True) for _ in range(3)}) > 1
    print(tally)
    assert tally["with a sink"] > count / 4 and tally["leaking"] > tally["with a sink"] / 2


LEAKY_POWER = """\
.modulus 23
.input x, k:word
.output r
        MOVE r, 1
        LOOP 8
        MUL r, r, r | BITS bit, k, step=1
        EQUAL clear, bit, 0
        BRANCH clear, next
        MUL r, r, x
next:   AGAIN
"""


def test_a_leak_is_named_and_real(model):
    program = ecc.assemble(LEAKY_POWER)
    report = ecc.check_constant_time(program)
    (leak,) = report.leaks
    assert not report and report.secret == ("x", "k")
    assert (leak.line, leak.inputs) == (8, ("k",)) and leak.instruction.startswith("BRANCH next")
    assert str(report) == (
        "may leak; secret inputs: x, k\n"
        f"  line 8, bundle {leak.address} ({leak.instruction}): a branch depends on k"
    )
    assert str(ecc.check_constant_time(program, secret="x")) == "constant time; secret inputs: x"
    cycles = {(program(model, 5, k), model.last_run.cycles)[1] for k in (0, 255)}
    assert len(cycles) == 2


def test_what_cannot_be_checked_is_refused(monkeypatch):
    program = ecc.assemble(LEAKY_POWER)
    for secret in ("K", ["k", "y"], 987654321, [987654321], b"k"):
        with pytest.raises(ecc.InvalidArgument, match=r"the inputs are x, k$"):
            ecc.check_constant_time(program, secret=secret)
    with pytest.raises(ecc.InvalidArgument, match="for the fast core, not nist"):
        ecc.check_constant_time(program, core="nist")
    with pytest.raises(ecc.InvalidArgument, match="not str"):
        ecc.check_constant_time(LEAKY_POWER)

    levels = "".join(f"f{level}:\n" + f"CALL f{level + 1}\n" * 9 + "RETURN\n" for level in range(3))
    many_ways = ecc.assemble(f"CALL f0\nSTOP\n{levels}f3: RETURN")
    monkeypatch.setattr(taint, "MOST_STEPS", 1000)
    with pytest.raises(ecc.InvalidProgram, match="too many paths"):
        ecc.check_constant_time(many_ways)


def test_the_command(command, tmp_path):  # noqa: F811
    (tmp_path / "power.s").write_text(LEAKY_POWER)
    (tmp_path / "inverse.s").write_text(".modulus 23\n.input k\nINVERT y, k")
    assert command("asm power.s --out power.json", None).status == 0
    for line, status, text in (
        ("power.s", 1, "line 8, "),
        ("power.json", 1, "a branch depends on k"),
        ("power.s --secret x", 0, "constant time"),
        ("power.json --secret x --secret k", 1, "may leak"),
        ("inverse.s", 0, "constant time"),
        ("inverse.s --core divider", 1, "variable-time divider"),
        ("power.s --secret y", 2, "the inputs are x, k"),
        ("missing.s", 2, "missing.s"),
    ):
        finished = command(f"check {line}", None)
        assert finished.status == status and text in finished.out.decode() + finished.err, line

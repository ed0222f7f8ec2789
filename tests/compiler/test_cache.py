"""Compiled programs on disk: found by a later process, and never trusted when they may be wrong."""

import os
import subprocess
import sys
from dataclasses import dataclass, replace

import pytest

from hw.spec.cores import CORES, FAST
from hw.spec.units.adder import LazyAdder
from pynq_driver import get_curve
from pynq_driver.engine.compiler import cache
from pynq_driver.engine.compiler.compile import compile_afresh
from pynq_driver.engine.compiler.graph import Table
from pynq_driver.engine.compiler.language import Field, repeat
from pynq_driver.engine.compiler.profile import running_cycles, timeline
from pynq_driver.engine.compiler.routine import Routine

TABLE = Table((3, 5, 7, 9, 11, 13), width=1)


class Counted:
    """A formula with a loop, a table and an inversion, which counts how often it is traced."""

    def __init__(self, modulus=251):
        self.field, self.traces = Field(modulus), 0

    def __call__(self, x):
        self.traces += 1

        def step(total):
            return [total * self.field.lookup(TABLE, x.bit())]

        return [repeat(3, step, self.field(x))[0].inverse().residue()]

    def routine(self, identity="counted"):
        """A new one each time, so that only the disk can remember it."""
        shape = {"inputs": 1, "outputs": 1, "bits": self.field.modulus.bit_length()}
        return Routine(name="counted", secret=True, formula=self, identity=identity, **shape)

    def compiled(self, core=FAST, contexts=1, **details):
        return cache.compile_routine(self.routine(**details), core, contexts)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYNQ_ECC_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "programs"


def contents(program):
    tables = [(tuple(each.values), each.words) for each in program.segments]
    moduli = [(type(each.value), each) for each in program.moduli]
    placed = program.encode(5, [3, 2, 1, 0], [100, 200])
    return program.shape, tuple(program.bundles), moduli, tables, program.segment_of, placed


def test_making_a_routine_traces_nothing():
    formula = Counted()
    routine = formula.routine()
    assert (routine.inputs, routine.outputs, routine.words, formula.traces) == (1, 1, 1, 0)


@pytest.mark.parametrize(
    ("core", "modulus", "contexts"),
    [(FAST, 251, 1), (FAST, 2**521 - 1, 5), (CORES["binary"], get_curve("K-163").p, 1)],
    ids=["toy", "wide", "binary"],
)
def test_a_stored_program_is_the_compiled_one(folder, core, modulus, contexts):
    formula = Counted(modulus)
    formula.compiled(core, contexts)
    found = formula.compiled(core, contexts)
    assert formula.traces == 1
    afresh = compile_afresh(formula.routine(), core, contexts)
    assert contents(found) == contents(afresh)
    for jobs in range(1, contexts + 1):
        assert running_cycles(found, core, jobs) == timeline(afresh, core, jobs).cycles


def test_all_that_a_program_depends_on_is_in_its_key(folder, monkeypatch):
    formula = Counted()
    formula.compiled()
    formula.compiled(contexts=2)
    formula.compiled(identity="another curve")
    formula.compiled(replace(FAST, registers=32))
    monkeypatch.setattr(cache, "_AT_IMPORT", "other source")
    formula.compiled()
    assert formula.traces == 5


def test_the_fingerprint_follows_the_source(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_SOURCES", [str(tmp_path)])
    (tmp_path / "inner").mkdir()
    seen = set()
    for text in ("x = 1", "x = 2"):
        (tmp_path / "inner" / "formula.py").write_text(text)
        seen.add(cache._fingerprint())
    assert len(seen) == 2


def test_what_depends_on_a_users_code_is_not_kept(folder):
    @dataclass(frozen=True)
    class OwnAdder(LazyAdder):
        pass

    units = [OwnAdder(unit.lane) if unit.role == "adder" else unit for unit in FAST.units]
    Counted().compiled(replace(FAST, units=units))
    Counted().compiled(identity=None)
    assert not folder.exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data + b"\0",
        lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:],
    ],
)
def test_a_damaged_file_is_made_again(folder, damage):
    formula = Counted()
    expected = contents(formula.compiled())
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert contents(formula.compiled()) == contents(formula.compiled()) == expected
    assert formula.traces == 2


def test_a_sound_file_under_another_name_is_refused(folder):
    formula = Counted()
    formula.compiled(contexts=2)
    (other,) = folder.iterdir()
    formula.compiled()
    (file,) = set(folder.iterdir()) - {other}
    other.replace(file)
    assert formula.compiled().shape.contexts == 1


@pytest.mark.parametrize("above", range(4))
def test_what_others_can_write_is_not_trusted(folder, above):
    formula = Counted()
    formula.compiled()
    (file,) = folder.iterdir()
    [file, *file.parents][above].chmod(0o777)
    formula.compiled()
    assert formula.traces == 2


@pytest.mark.parametrize(
    ("user", "owner", "mode", "trusted"),
    [(0, 0, 0o755, True), (0, 1000, 0o700, False), (0, 0, 0o775, False), (1000, 0, 0o755, True)],
)
def test_root_trusts_only_root(monkeypatch, user, owner, mode, trusted):
    monkeypatch.setattr(os, "geteuid", lambda: user)
    status = os.stat_result((mode, 0, 0, 0, owner, os.getegid(), 0, 0, 0, 0))
    assert cache._is_trusted(status) is trusted


def test_a_cache_that_cannot_be_written_does_no_harm(folder):
    folder.parent.write_text("a file in the directory's place")
    formula = Counted()
    assert contents(formula.compiled()) == contents(compile_afresh(formula.routine(), FAST, 1))


def test_the_least_used_programs_make_room(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_PROGRAMS", 2)
    formula = Counted()
    for name in "ab":
        formula.compiled(identity=name)
    for file in folder.iterdir():
        os.utime(file, (0, 0))
    for name in "aca":
        formula.compiled(identity=name)
    assert (formula.traces, len(list(folder.iterdir()))) == (3, 2)


SIGN = """
import sys, pynq_driver
key = pynq_driver.connect("model").private_key("P-192", 7)
print(key.sign(b"", deterministic=True).hex(), *sys.modules)
"""


def test_a_second_process_signs_without_the_compiler(folder):
    first, second = (
        subprocess.check_output([sys.executable, "-c", SIGN], text=True).split() for _ in range(2)
    )
    slow = [f"engine.compiler.{name}" for name in ("lower", "schedule", "compile")]
    slow.append("crypto.formulas.windows")
    assert first[0] == second[0]
    for module in slow:
        assert f"pynq_driver.{module}" in set(first) - set(second)

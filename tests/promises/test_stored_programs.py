"""Program files that releases really wrote give the results that those releases gave.

write_programs.py made them. They may be added to, and never changed.
"""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import pynq_driver as ecc
from pynq_driver.cores import get_core, toy_core
from tests.promises.write_programs import OTHER_PRIMES, SPARSE_PRIMES, with_sparse_prime

HERE = Path(__file__).parent
STORED = {
    f"{path.stem} {name}": stored
    for path in sorted(HERE.glob("programs/*.json"))
    for name, stored in json.loads(path.read_text()).items()
}
OWN_CORES = {"toy": toy_core(), "mine": replace(get_core("fast"), name="mine", contexts=2)}
for name, prime in (SPARSE_PRIMES | OTHER_PRIMES).items():
    OWN_CORES[f"on_{name}"] = with_sparse_prime(name, prime)


def core_name(stored):
    return json.loads(stored["file"])["core"]


def check(device, program, stored):
    for inputs, outputs in stored["runs"]:
        assert program(device, *inputs) == (tuple(outputs) if type(outputs) is list else outputs)


@pytest.mark.parametrize("name", STORED)
def test_a_stored_program_gives_its_results_also_when_saved_again(name):
    stored = STORED[name]
    core = OWN_CORES.get(core_name(stored))
    program = ecc.load_program(stored["file"], core)
    again = ecc.load_program(program.to_bytes(), core)
    assert again.to_bytes() == program.to_bytes()
    with ecc.connect("model", program.core) as device:
        check(device, again, stored)


def test_they_give_them_on_the_verilog_too(rtl):
    for stored in STORED.values():
        if core_name(stored) == "fast":
            check(rtl, ecc.load_program(stored["file"]), stored)


def test_a_file_for_another_core_of_the_same_name_is_refused():
    other = replace(OWN_CORES["mine"], contexts=3)
    with pytest.raises(ecc.InvalidProgram, match="assemble its source again"):
        ecc.load_program(STORED["c0405b6 mine-p256"]["file"], other)


def test_a_version_1_program_file_runs(model):
    program = ecc.load_program((HERE / "program-v1.json").read_bytes())
    assert program(model, 3, 13) == pow(5**256 * 3**13, -1, 23)


def test_a_file_for_a_prime_that_only_the_old_reducer_took_is_refused_and_not_misread():
    stored = (HERE / "program-v1-long-sum.json").read_bytes()
    core = with_sparse_prime("long", int(json.loads(stored)["moduli"][0], 16))
    with pytest.raises(ecc.InvalidProgram, match="no short sum"):
        ecc.load_program(stored, core)

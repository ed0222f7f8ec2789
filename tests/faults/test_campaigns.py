"""`bench --faults`: what single flipped bits in the running Verilog let through."""

import json
import random

import pytest

import pynq_driver as ecc
from hw.spec.cores import FAST
from overlay.simulator import missing_tools
from pynq_driver.cli import main
from pynq_driver.measure.faults.calls import Call, Calls, call_names
from pynq_driver.measure.faults.targets import RESIDENT, part_of, random_flips
from pynq_driver.measure.faults.trials import DETECTED, HARMLESS, WRONG, Flip, Subject
from tests.trust.cores import each_core

pytestmark = pytest.mark.skipif(bool(missing_tools()), reason="needs Verilator")


def campaign(capsys, core, count, *options):
    assert main(["bench", "--json", "--core", core.name, "--faults", str(count), *options]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["worst"] == [] and found["released_wrong"] == found["stuck"] == 0
    assert found["detected"]
    return found["harmless"] + found["detected"]


@pytest.mark.parametrize("aim", ["control", "engine"])
def test_a_sample_of_the_aimed_flips(capsys, aim):
    assert campaign(capsys, FAST, 16, "--aim", aim, "--seed", "1") == 16


def test_a_sample_of_the_random_flips(capsys):
    assert campaign(capsys, FAST, 17, "--curve", "P-192", "--seed", "1") == 17


@pytest.mark.full
@each_core
@pytest.mark.parametrize(
    ("count", "options"),
    [(300, ()), (100, ("--blinding",)), (100, ("--verify-results",)), (300, ("--aim=control",))],
)
def test_nothing_wrong_is_released(capsys, core, count, options):
    assert campaign(capsys, core, count, *options) == count


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--seed", "3"], "only to --faults"),
        (["--faults", "0"], "at least one"),
        (["--faults", "1", "--core", "small", "--curve", "P-384"], "field of P-384"),
        (["--faults", "1", "--curve", "P-255"], "P-255"),
        (["--faults", "1", "--aim", "engine", "--curve", "X25519"], "signs in one job"),
    ],
)
def test_bad_options_are_refused(capsys, options, cause):
    assert main(["bench", *options]) != 0
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("curve", ["P-256", "P-384", "SM2", "X25519", "Ed25519"])
def test_the_judge_accepts_every_call_without_a_fault(openssl_software, curve):
    calls = Calls(openssl_software, curve, random.Random(0))
    for name in call_names(curve):
        call = getattr(calls, name)()
        assert call.is_right(call.run()), name


@pytest.fixture(scope="module")
def subject():
    made = Subject(FAST)
    yield made
    made.close()


def test_every_part_of_the_design_can_be_struck(subject):
    parts = {part_of(each.name, FAST) for each in subject.device.storage()}
    assert {*RESIDENT, *(unit.role for unit in FAST.units), "registers", "AXI master"} <= parts


def test_the_record_gives_what_plain_simulation_does(subject):
    """Each flip is made once from the record, and once on a device that simulates every cycle."""
    subject.prepare(Calls(subject.device, "P-192", random.Random(0)).add(), "")
    flips = list(random_flips(subject, FAST, ["inverter", "sequencer"] * 5, random.Random(0)))
    replayed, simulated = [subject.strike(flip)[0] for flip in flips], []
    for flip in flips:
        with ecc.connect("rtl", activity=True) as device:
            call = Calls(device, "P-192", random.Random(0)).add()
            expected = call.run()
            device.flip(*flip)
            try:
                simulated.append(HARMLESS if call.run() == expected else WRONG)
            except ecc.HardwareError:
                simulated.append(DETECTED)
    assert replayed == simulated and set(replayed) == {HARMLESS, DETECTED}


@pytest.mark.parametrize("on_fault", [lambda: 0, lambda: ecc.get_curve("none")])
def test_a_wrong_result_and_a_misreported_fault_both_count(subject, on_fault):
    honest = Calls(subject.device, "P-192", random.Random(0)).add()

    def run():
        try:
            return honest.run()
        except ecc.HardwareError:
            return on_fault()

    subject.prepare(Call(run, honest.is_right), "")
    assert subject.strike(Flip("shell.processor.engine.state", 0, 0, 500))[0] == WRONG

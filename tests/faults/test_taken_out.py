"""With one of the formulas' or the driver's checks taken out, a flip gets out on `rtl`."""

import random
from contextlib import closing

import pytest

from hw.spec.cores import FAST
from pynq_driver.crypto.schemes.operation import Operation
from pynq_driver.engine.compiler import cache, language
from pynq_driver.engine.supervisor.port import Port
from pynq_driver.measure.faults.calls import Calls
from pynq_driver.measure.faults.targets import phases, random_flips
from pynq_driver.measure.faults.trials import WRONG, Subject
from tests.faults.test_formulas import TAKEN_OUT, take_out

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("rtl")]

MOST_FLIPS = 1500


@pytest.fixture
def subject(monkeypatch):
    """Its programs are compiled anew, and kept for no other test or process."""
    monkeypatch.setattr(cache, "_key", lambda *_: None)
    caches = cache.compile_routine, language.graph_of
    for each in caches:
        each.cache_clear()
    with closing(Subject(FAST)) as made:
        yield made
    for each in caches:
        each.cache_clear()


def assert_found(subject, curve, call, parts, when):
    """`when` picks cycles from those of loading, running and storing."""
    draw = random.Random(0)
    subject.prepare(getattr(Calls(subject.device, curve, draw), call)(), "")
    cycles = when(*phases(subject))
    flips = list(random_flips(subject, FAST, parts * (MOST_FLIPS // len(parts)), draw))
    trials = (flip._replace(after=draw.choice(cycles)) for flip in flips)
    for count, trial in enumerate(trials, 1):
        if (verdict := subject.strike(trial))[0] == WRONG:
            print(f"trial {count}: {trial}: {verdict[1]}")
            return
    pytest.fail("nothing got out")


@pytest.mark.parametrize(
    ("check", "curve", "call", "part", "cycles"),
    [
        ("second computations", "P-256", "exchange", "multiplier", slice(-45, -15)),
        ("the inverse's product", "P-256", "sign", "inverter", slice(1000, 2000)),
        ("the curve's equation", "P-256", "exchange", "multiplier", slice(-3000, -1500)),
        ("the ladder's relation", "X25519", "exchange", "multiplier", slice(-3000, -1500)),
    ],
)
def test_without_a_formulas_check(subject, monkeypatch, check, curve, call, part, cycles):
    take_out(monkeypatch, TAKEN_OUT[check][0])
    assert_found(subject, curve, call, [part], lambda _, running, __: running[cycles])


def test_without_the_repeat_of_a_refusal(subject, monkeypatch):
    def unconfirmed(_operation, _stage, _rows, faults, _tally):
        return faults
        yield

    monkeypatch.setattr(Operation, "_confirmed", unconfirmed)
    assert_found(subject, "Ed25519", "verify", ["multiplier"], lambda _, run, __: run[:2000])


def test_without_the_results_crc(subject, monkeypatch):
    monkeypatch.setattr(Port, "checked", lambda _, results: results)
    parts = ["AXI slave"]
    assert_found(subject, "P-256", "sign", parts, lambda *cycles: cycles[2][-16:])

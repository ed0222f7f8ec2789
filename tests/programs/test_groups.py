"""Jobs that run side by side and share their inversions, and the generator's table at any size."""

from dataclasses import replace

import numpy as np
import pytest

import pynq_driver as ecc
from hw.spec.cores import FAST
from hw.spec.isa import Op
from pynq_driver.engine.backends.model.machine import Machine
from pynq_driver.engine.backends.words import from_words, to_words
from pynq_driver.engine.compiler.cache import compile_routine
from pynq_driver.engine.compiler.evaluate import evaluate
from pynq_driver.engine.compiler.language import Field, trace
from pynq_driver.engine.compiler.profile import timeline
from tests import formulas
from tests.formulas import Fault
from tests.inside import run_rows, supervisor_of
from tests.programs.toys import GF23, multiples
from tests.references.pyca import Twin

SHARING = replace(FAST, peers=True)
P256 = ecc.get_curve("P-256")


@pytest.fixture(scope="module")
def sharing():
    with ecc.connect("model", SHARING) as device:
        yield device


def inversion(p):
    def formula(x):
        return [Field(p)(x).inverse().residue()]

    return trace(formula, name="invert", inputs=1, bits=p.bit_length(), secret=False)


def outcomes(device, routine, jobs):
    """Each job's fault bits and outputs, from one block."""
    block = np.array([to_words(job, routine.words).ravel() for job in jobs])
    supervisor = supervisor_of(device)
    with supervisor.call():
        rows = run_rows(supervisor, routine, block)
    return [(row[0], tuple(from_words(row[1:], routine.words))) for row in rows]


@pytest.mark.parametrize("count", [2, 3, 4, 5, 6, 7, 11])
@pytest.mark.parametrize("p", [251, P256.p, 2**521 - 1], ids=["narrow", "folded", "wide"])
def test_zeros_among_shared_inversions_spoil_no_other(sharing, p, count):
    routine = inversion(p)
    for zeros in [(), range(count), *([place] for place in range(count))]:
        values = [p * (at % 2) if at in zeros else p - 2 - at for at in range(count)]
        found = outcomes(sharing, routine, [[value] for value in values])
        assert found == [(0, (pow(value, p - 2, p),)) for value in values]


def test_a_group_takes_the_inverter_once():
    routine = inversion(P256.p)
    one, six = (timeline(compile_routine(routine, SHARING, n), SHARING, n) for n in (1, 6))
    assert six.busy["inverter"] == one.busy["inverter"]


def test_faulted_jobs_leave_their_group_alone(sharing):
    points = multiples(23, 1, GF23.generator, 29)
    jobs = [(k, *GF23.generator) for k in range(31)]
    jobs[3], jobs[14] = (5, 1, 1), (5, 0, 0)
    for at, (faults, point) in enumerate(outcomes(sharing, formulas.multiply(GF23), jobs)):
        if at in (3, 14):
            assert faults & Fault.BAD_POINT
        elif at % 29 == 0:
            assert faults == Fault.INFINITY
        else:
            assert (faults, point) == (0, points[at % 29])


def flipping(monkeypatch, op, field, bit):
    """Flip a bit in job 1's copy of a register, as the first such operation is about to read it."""
    land, pending = Machine.land, [1]

    def landed(machine):
        land(machine)
        bundle, _ = machine._decoded.get(machine.address, (None, None))
        for slot in bundle.slots if bundle and pending else ():
            if slot.op is op and len(machine.faults) > 1:
                machine.registers[getattr(slot, field)][pending.pop()] ^= 1 << bit

    monkeypatch.setattr(Machine, "land", landed)


@pytest.mark.parametrize("bit", [0, 255, 263, 400])
def test_a_flipped_bit_in_one_operand_spoils_no_other(sharing, monkeypatch, bit):
    flipping(monkeypatch, Op.MUL, "a", bit)
    found = outcomes(sharing, inversion(P256.p), [[value] for value in range(2, 8)])
    del found[1]
    assert found == [(0, (pow(value, -1, P256.p),)) for value in (2, 4, 5, 6, 7)]


def test_a_flipped_bit_in_what_is_shared_releases_nothing_wrong(sharing, monkeypatch):
    flipping(monkeypatch, Op.PEER, "a", 3)
    found = outcomes(sharing, inversion(P256.p), [[value] for value in range(2, 8)])
    corrupt = Fault.CORRUPT, (0,)
    assert corrupt in found
    for value, outcome in enumerate(found, start=2):
        assert outcome in (corrupt, (0, (pow(value, -1, P256.p),)))


@pytest.mark.parametrize(("entries", "table"), [(2048, 1634), (1024, 682), (256, 0)])
def test_a_signature_stays_on_the_core_with_any_table(entries, table):
    core, twin = replace(FAST, table_entries=entries), Twin("P-256", 3**150)
    segments = compile_routine(formulas.sign(P256), core, 1).segments
    assert sum(len(each.values) for each in segments[1:]) == table
    with ecc.connect("model", core) as device:
        key = device.private_key("P-256", 3**150)
        signature = key.sign(b"message", deterministic=True)
        assert not device.last_run.in_software
        assert twin.accepts(signature, b"message")


@pytest.mark.parametrize("name", ["P-224", "P-256", "secp256k1", "P-521"])
def test_the_table_meets_no_special_case_at_the_ends(openssl_software, name):
    curve = ecc.get_curve(name)
    top, n = 1 << curve.order.bit_length() - 1, curve.order
    # The top window's point, doubled, is where the last addition could meet its own operand.
    near = [
        (sign * top * times + step) % n for sign in (1, -1) for times in (1, 2) for step in (0, 1)
    ]
    for k in (1, 2, n - 1, n - 2, *filter(None, near)):
        expected = openssl_software.private_key(curve, k).public_key().point
        assert evaluate(formulas.public_point(curve), [k]) == (0, expected)


def test_the_ladder_recovers_z_for_a_point_with_x_of_zero(model):
    point = 0, pow(P256.b, (P256.p + 1) // 4, P256.p)
    assert P256.contains(point)
    assert model.multiply(P256, 5, point) == multiples(P256.p, P256.a, point, 6)[5]

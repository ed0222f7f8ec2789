"""What stays in the core between calls, and what `last_run` says of loading."""

from random import Random

import pytest

import pynq_driver as ecc
from pynq_driver.engine.supervisor.residence import Residence
from tests.trust.small_curves import Judge


def test_places_never_overlap_and_only_those_in_the_way_go():
    draw, memory = Random(1), Residence(100)
    for item in range(2000):
        before = dict(memory.places)
        keep = draw.sample(sorted(before), min(len(before), draw.randrange(2)))
        victims = memory.admit(item, draw.choice([0, 1, 5, 20, 60]), keep)
        if victims is None:
            assert keep and memory.places == before
            continue
        place = set(memory.places[item])
        assert set(victims) == {each for each, held in before.items() if place & set(held)}
        assert place <= set(range(100)) and not set(victims) & set(keep)


def test_what_was_used_longest_ago_goes_first():
    memory = Residence(3)
    for item in "abc":
        memory.admit(item, 1)
    memory.touch("a")
    assert [memory.admit(item, 1) for item in "de"] == [["b"], ["c"]]


def test_a_change_of_curve_loads_only_what_was_driven_out_and_says_so():
    with ecc.connect("model") as device:
        keys = {name: device.private_key(name, 7) for name in ("P-256", "secp256k1")}

        def loaded(name, exchange=False):
            if exchange:
                keys[name].exchange(keys[name].curve.generator)
            else:
                assert Judge(keys[name].curve, 7).accepts(keys[name].sign(b"m"), b"m")
            return device.last_run.loaded_words

        first = loaded("P-256")
        assert loaded("P-256") == 0
        warm = device.last_run
        assert warm.seconds == warm.breakdown.compute
        loaded("secp256k1")
        # Two generators' tables do not fit, but their moduli do.
        assert 10_000 < loaded("P-256") < first
        run = device.last_run
        assert run.cycles == warm.cycles and run.loading_seconds > 50 * warm.seconds
        assert run.seconds == pytest.approx(warm.seconds + run.loading_seconds)
        for _ in range(2):
            again = [loaded("secp256k1", exchange=True), loaded("P-256")]
        assert again == [0, 0]

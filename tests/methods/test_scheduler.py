"""Recoding, streaming, choosing, marking and accounting."""

import inspect
import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pynq_driver as ecc
from hw.spec.cores import FAST
from pynq_driver.cli import main
from pynq_driver.measure.bench import partitions
from pynq_driver.measure.bench.methods import operation_counts
from pynq_driver.scheduler import recoding
from tests.inside import bus_of, driver_of
from tests.methods.combinations import METHODS, PARTITIONS, REFUSED
from tests.methods.reference import product

P256 = ecc.get_curve("P-256")
G = P256.generator
K = 3**161


@given(st.integers(0, 1 << 300), st.integers(2, 8))
def test_recodings(k, width):
    naf, sliding = recoding.naf(k, width), recoding.sliding(k, width)
    for digits in (naf, sliding, recoding.binary(k)):
        assert sum(digit << position for position, digit in enumerate(digits)) == k
        assert all(digit % 2 for digit in digits if digit) and digits[-1:] != [0]
    assert all(abs(digit) < 1 << width - 1 for digit in naf)
    assert all(sum(map(bool, naf[at : at + width])) <= 1 for at in range(len(naf)))
    assert all(abs(digit) < 2 * (2**width - (-1) ** width) // 3 for digit in sliding)
    assert sum(d << width * at for at, d in enumerate(recoding.windows(k, width))) == k


def test_the_traced_counts_are_the_thesiss():
    counts = {row.operation: row for row in operation_counts()}
    assert len(counts) == 9 and all(row.traced == row.thesis for row in counts.values())
    assert (counts["jacobian double"].any_a, counts["jacobian double"].zero_a) == ("10M", "7M")


@pytest.mark.parametrize("method", METHODS)
def test_predicted_cycles_are_the_cores_and_marks_are_true(model, method):
    cycles = set()
    for k in (1, 2**100, K, P256.order - 1):
        schedule = model.schedule(P256, k, method=method)
        cycles.add(schedule.cycles)
    model.multiply(P256, k, G, method=method, coordinates=schedule.coordinates)
    assert (model.last_run.cycles, len(cycles) > 1) == (schedule.cycles, schedule.variable_time)


@pytest.mark.parametrize("method", ["always-add", "ladder"])
def test_regular_methods_hide_even_an_unneeded_infinity(model, method):
    toy, cycles = ecc.Curve(p=23, a=1, b=4, generator=(4, 7), order=29), set()
    for k in range(1, 29):
        model.multiply(toy, k, (4, 7), method=method, coordinates="affine")
        cycles.add(model.last_run.cycles)
    assert len(cycles) == 1


def test_unified_shows_the_weight_of_k_and_not_its_order(model):
    def cycles(k):
        model.multiply(P256, k, G, method="unified")
        return model.last_run.cycles

    # Four doublings and two additions take as long as five and one.
    assert cycles(0b10110) == cycles(0b11001) == cycles(0b100100) < cycles(0b11101)


def test_no_key_takes_a_method():
    for name, member in inspect.getmembers(ecc.PrivateKey, inspect.isfunction):
        parameters = inspect.signature(member).parameters
        assert not {"method", "coordinates", "partition", "window"} & parameters.keys(), name


def test_without_options_it_is_the_keys_ladder(model):
    expected = model.profile("multiply", P256).cycles
    for options in ({}, {"method": "ladder"}, {"method": "Ladder", "partition": "scalar"}):
        model.multiply(P256, 5, G, **options)
        assert model.last_run.cycles == expected


def test_programs_grow_linearly_and_each_piece_fits(model):
    def instructions(k, shape):
        pieces = list(model.schedule(P256, k, method="binary-lr", shape=shape).pieces())
        assert all(len(piece.program.bundles) <= FAST.instructions for piece in pieces)
        return sum(len(piece.program.bundles) for piece in pieces)

    assert instructions(2**512 - 1, "calls") - instructions(2**256 - 1, "calls") == 512
    assert instructions(2**1024 - 1, "unrolled") == pytest.approx(
        4 * instructions(2**256 - 1, "unrolled"), rel=0.01
    )


def test_the_next_piece_is_prepared_while_the_core_runs(model, monkeypatch):
    loader, bus, running = driver_of(model).loader, bus_of(model), []
    stage = loader.stage

    def watched(program):
        if program not in loader.programs.places:
            running.append(bus._activity is not None)
        stage(program)

    monkeypatch.setattr(loader, "stage", watched)
    assert model.multiply(P256, K, G, method="naf", shape="unrolled") == product(P256, K, G)
    assert running == [False, True, True, True]
    assert 0 < model.last_run.breakdown.overlapped <= model.last_run.breakdown.compute


@pytest.mark.parametrize(
    ("registers", "method", "coordinates"),
    [
        (8, "binary-lr", "affine"),
        (16, "unified", "affine"),
        (8, "fixed", "affine"),
        (16, "always-add", "affine"),
        (16, "naf", "jacobian"),
        (16, "fixed-window", "mixed"),
    ],
)
def test_a_small_core(registers, method, coordinates):
    core = replace(FAST, name="small", registers=registers, instructions=64, table_entries=16)
    with ecc.connect("model", core) as device:
        found = device.multiply(P256, 3**50, G, method=method, coordinates=coordinates)
        assert found == product(P256, 3**50, G)


def test_a_step_that_cannot_fit_is_refused_before_any_piece_runs():
    curve = ecc.get_curve("brainpoolP256r1")
    with ecc.connect("model", replace(FAST, name="small", instructions=64)) as device:
        with pytest.raises(ecc.InvalidProgram, match=r"one step needs \d+ instructions"):
            device.multiply(curve, K, curve.generator, method="naf", inversion="fermat")
        assert device.last_run is None


def test_a_core_without_an_inverter_uses_fermat():
    with ecc.connect("model", replace(FAST, name="plain", units=FAST.units[:2])) as device:
        assert device.multiply(P256, 77, G, method="naf") == product(P256, 77, G)


def test_the_core_makes_the_table_of_a_new_fixed_point():
    point, cycles = product(P256, 11, G), []
    with ecc.connect("model") as device:
        for _ in range(2):
            assert device.multiply(P256, K, point, method="fixed") == product(P256, K, point)
            cycles.append(device.last_run.cycles)
        assert cycles[0] > 10 * cycles[1] == 10 * device.schedule(P256, K, method="fixed").cycles


def test_a_scalar_of_any_length(model):
    for method in ("naf", "fixed"):
        assert model.multiply(P256, 7**700, G, method=method) == product(P256, 7**700, G)


def test_the_choice_follows_k_the_point_and_the_core(model):
    other = product(P256, 2, G)
    for k, point, method in ((K, G, "fixed-window"), (K, other, "ladder"), (127, other, "naf")):
        choice = model.choose(P256, k, point)
        assert choice.best.method == method and str(choice.best) in str(choice)
        assert model.multiply(P256, k, point, method="auto") == product(P256, k, point)
        assert model.last_run.cycles == min(each.cycles for each in choice.candidates)
    with ecc.connect("model", replace(FAST, name="small", registers=8)) as small:
        choice = small.choose(P256, 2**40 - 9, other)
        assert choice.best.coordinates == "affine" and "do not fit" in str(choice)


def test_the_breakdown_prices_what_crossed_the_bus():
    with ecc.connect("model") as device:
        field = device.field(P256.p)
        field.multiply(2, 3)
        device.bus_cost = ecc.BusCost(call=0, word=1)
        field.multiply(2, 3)
        spent, polls = device.last_run.breakdown, 1
        # In go two operands, their CRC, RUN and CLEAR. Out come the status with its cycles and CRC,
        # a fault word and the product.
        assert (spent.transfer_in, spent.transfer_out) == (2 * 8 + 3, 5 * polls + 1 + 8)
        assert spent.compute + device.last_run.loading_seconds == device.last_run.seconds
        device.bus_cost = ecc.BusCost(call=1, word=0)
        calls = []
        for partition in PARTITIONS:
            device.multiply(P256, 1000, G, method="naf", partition=partition)
            spent = device.last_run.breakdown
            assert spent.transfer_in + spent.transfer_out == device.last_run.bus_calls
            calls.append(device.last_run.bus_calls)
        assert calls[0] == 0 and calls[1] > calls[2] > calls[3]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        *(({"method": m, "coordinates": c}, f"does not work in {c}") for m, c in REFUSED),
        ({"method": "fastest"}, "choose from binary-rl"),
        ({"method": 3}, "method is 3"),
        ({"coordinates": "polar"}, "choose from affine"),
        ({"partition": "half"}, "choose from software"),
        ({"method": "naf", "window": 3}, "naf has no window"),
        ({"method": "wnaf", "window": 1}, "choose 2 to 8"),
        ({"method": "wnaf", "window": 4.0}, "choose 2 to 8"),
        ({"method": "wnaf", "window": 8}, "registers"),
        ({"inversion": "euclid"}, "choose from unit"),
        ({"method": "naf", "shape": "loop"}, "is for kP by"),
        ({"partition": "point", "shape": "unrolled"}, "only to the scalar partition"),
    ],
)
def test_bad_options(model, options, cause):
    with pytest.raises(ecc.InvalidArgument, match=cause):
        model.multiply(P256, K, G, **options)


def test_other_bad_input(model, software):
    with pytest.raises(ecc.InvalidKey, match="not on"):
        model.multiply(P256, 5, (1, 2), method="naf")
    with pytest.raises(ecc.InvalidArgument, match=r"cannot compute kP \+ lQ"):
        model.multiply_add(P256, 1, G, 2, G, method="ladder")
    with pytest.raises(ecc.InvalidArgument, match="software has none"):
        software.choose(P256, 5, G)
    with pytest.raises(ecc.InvalidArgument, match="from 0 up"):
        ecc.BusCost(word=-1)


def test_schedule_and_choose_ignore_no_bad_option(model):
    with pytest.raises(ecc.InvalidArgument, match="partition is 'half'"):
        model.schedule(P256, 5, partition="half")
    with pytest.raises(ecc.InvalidArgument, match="method is 'naf': choose from auto"):
        model.choose(P256, 5, G, method="naf")
    options = {"method": "AUTO", "shape": "UNROLLED", "coordinates": "jacobian"}
    assert model.schedule(P256, 5, **options).shape == "unrolled"


@pytest.mark.parametrize("partition", ["field", "point", "scalar"])
def test_a_curve_too_wide_is_refused_with_a_core_that_has_it(partition):
    curve = ecc.get_curve("P-384")
    with ecc.connect("model", "divider") as device:
        with pytest.raises(ecc.InvalidProgram, match=r"384 bits is wider.*the fast core serves"):
            device.multiply(curve, 3, curve.generator, method="naf", partition=partition)


@pytest.mark.parametrize("backend", ["model", "software"])
def test_the_operations_of_a_binary_field(backend):
    # Modulo x^163 + x^7 + x^6 + x^3 + 1, where 2 stands for x.
    top, rest = 1 << 162, 0b11001001
    with ecc.connect(backend, "binary") as device:
        field = device.field("K-163")
        assert field.add(0b110, 0b011) == field.subtract(0b110, 0b011) == 0b101
        assert (field.multiply(top, 2), field.divide(rest, 2)) == (rest, top)
        assert field.invert(2) == field.invert(2, inversion="fermat") == top | rest >> 1
        assert device.last_run.backend == backend
        with pytest.raises(ecc.InvalidArgument, match=r"0\.\.2\^163-1"):
            field.add(2 * top, 1)


@pytest.mark.full
def test_bench_partitions_leaves_out_a_curve_that_the_core_lacks(monkeypatch):
    monkeypatch.setattr(partitions, "_SCHEMES", {"software": partitions._SCHEMES["software"]})
    monkeypatch.setattr(partitions, "_STREAMS", partitions._STREAMS[::2])
    with ecc.connect("model", "divider") as device:
        found = partitions.measure_partitions(device)
    assert [row.job for row in found.overlaps] == ["P-256 jacobian"]


@pytest.mark.full
def test_bench_partitions(capsys, monkeypatch):
    monkeypatch.setattr("pynq_driver.measure.bench.partitions._REPEATS", 1)
    arguments = "bench --partitions --backend model --bus-call-us 1 --bus-word-us 0 --json"
    assert main(arguments.split()) == 0
    found = json.loads(capsys.readouterr().out)
    rows = {row["scheme"]: row for row in found["partitions"]}
    assert rows["HML"]["published_speed_ups"] == pytest.approx([0.31, 0.31], abs=0.005)
    assert rows["00H"]["cycles"] < rows["0HL unrolled"]["cycles"] < rows["0HM"]["cycles"]
    spent = rows["HML"]["seconds"]
    priced = spent["transfer_in"] + spent["transfer_out"]
    assert priced == pytest.approx(rows["HML"]["bus_calls"] * 1e-6)
    assert all(row["pieces"] > 1 and 0 < row["gain"] < 0.5 for row in found["overlaps"])


@pytest.mark.full
def test_bench_methods(capsys, monkeypatch):
    monkeypatch.setattr("pynq_driver.measure.bench.methods._SAMPLES", 1)
    assert main(["bench", "--methods", "--backend", "model"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["mixed", "add", "11M", "11M", "11M", "11M"] in rows
    assert [row[0] for row in rows if row[-1:] == ["no"]] == ["always-add", "ladder"]

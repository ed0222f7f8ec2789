"""The `ananyi` core through the public interface: images, schedules and keys."""

import random
from itertools import groupby

import pytest

import pynq_driver as ecc
from hw.spec.ananyi.bus import MEMORY
from hw.spec.ananyi.microprogram import Phase
from pynq_driver.papers import ananyi
from pynq_driver.scheduler.methods import METHODS
from pynq_driver.teach.processor.samples import opened
from tests.ananyi import bare
from tests.ananyi.bare import ADD, INV, JUMP, STOP, image, instruction
from tests.conftest import opened_device
from tests.papers.support import check_vector_sample, twins
from tests.references.pyca import Twin
from tests.references.vectors import NIST_CURVES

P192 = ecc.get_curve("P-192")
COMBINATIONS = [(name, system) for name, each in METHODS.items() for system in each.coordinates]


@pytest.fixture(scope="module")
def devices():
    yield from twins("ananyi")


@pytest.fixture(scope="module")
def machine():
    with ecc.connect("model", "ananyi", allow_variable_time=True) as device:
        yield device


@pytest.mark.full
@pytest.mark.parametrize("curve", NIST_CURVES)
def test_the_listings_double_and_add(devices, curve):
    p = ecc.get_curve(curve).p
    z = random.Random(curve).randrange(p)
    (x1, y1), (x2, y2) = Twin(curve, 1001).point, Twin(curve, 77).point
    jacobian = {"X1": x1 * z**2 % p, "Y1": y1 * z**3 % p, "Z1": z}
    for made, k in [
        (ananyi.assemble(ananyi.DOUBLING, curve, T4=(p + 1) // 2, **jacobian), 2002),
        (ananyi.assemble(ananyi.ADDITION, curve, X2=x2, Y2=y2, **jacobian), 1078),
    ]:
        after = devices.agree(lambda device, made=made: device.run_image(made.words))
        x3, y3, z3 = (made.read(after, name) for name in ("X3", "Y3", "Z3"))
        assert (x3 * pow(z3, -2, p) % p, y3 * pow(z3, -3, p) % p) == Twin(curve, k).point
        assert devices.rtl.last_run.in_software == ()


@pytest.mark.full
def test_twenty_products_take_twenty_times_one(devices):
    def cycles(products):
        made = ananyi.assemble("MULT A, B, C\n" * products, "P-256", A=3, B=5)
        devices.agree(lambda device: device.run_image(made))
        return devices.rtl.last_run.cycles

    assert (cycles(0), cycles(1), cycles(20)) == (6, 6 + 59, 6 + 20 * 59)


def test_another_core_says_what_the_host_did_for_an_image(machine):
    made = ananyi.assemble("JUMP 3\nSTOP\nmult A, A, C ; a square\nJUMP 2", "P-256", A=3)
    with ecc.connect("model", "nist") as device:
        assert device.run_image(made.words) == machine.run_image(made.words)
        (part,) = device.last_run.in_software
    assert "decoding" in part


@pytest.mark.full
@pytest.mark.parametrize(
    ("words", "error", "reason"),
    [
        (image(instruction(ADD | 5, 9, 9, 9)), ecc.InvalidProgram, "address 1, the opcode 00101"),
        (image(0, instruction(ADD | 4, 500, 9, 9)), ecc.InvalidProgram, "2, .* past the end"),
        (image(instruction(ADD | 4, 9, 9, 9), at25=512), ecc.InvalidProgram, "not below the prime"),
        (image(instruction(JUMP, 0)), ecc.InvalidProgram, "reaches address 0"),
        (image(), ecc.InvalidProgram, "running past address 511"),
        (image(instruction(INV, 9, 0, 9)), ecc.DivisionByZero, "address 1, INV"),
        (image(instruction(JUMP, 1)), ecc.CycleLimitReached, "after 20,000 cycles"),
    ],
    ids=range(7),
)
def test_a_bad_image_is_named_and_the_next_one_runs(devices, words, error, reason):
    for device in devices:
        with pytest.raises(error, match=reason):
            device.run_image(words, cycle_limit=20_000)
        assert device.run_image([0, instruction(STOP)]) == image(instruction(STOP))
    with pytest.raises(error, match=reason):
        list(ananyi.step_image(words, cycle_limit=20_000))


@pytest.mark.full
def test_the_cycle_limit_is_exact(devices):
    words = image(instruction(JUMP, 2), instruction(STOP))
    for device in devices:
        assert device.run_image(words, cycle_limit=12) == words
        with pytest.raises(ecc.CycleLimitReached):
            device.run_image(words, cycle_limit=11)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"entry": 0}, "address 0"),
        ({"entry": 512}, "address 512"),
        ({"cycle_limit": 0}, "at least 1"),
        ({"cycle_limit": "9"}, "cycle_limit"),
    ],
)
def test_bad_options_are_refused(machine, options, reason):
    with pytest.raises(ecc.InvalidArgument, match=reason):
        machine.run_image([0, instruction(STOP)], **options)


@pytest.mark.parametrize(("method", "coordinates"), COMBINATIONS)
def test_every_method_runs_as_the_schedulers_programs(machine, method, coordinates):
    k, options = 0xB4D2_9A63, {"method": method, "coordinates": coordinates}
    assert machine.multiply(P192, k, P192.generator, **options) == Twin("P-192", k).point
    assert machine.last_run.in_software == ()
    if method in ("naf", "fixed-window"):
        *_, last = ananyi.step_programs(machine.schedule(P192, k, **options).images())
        assert last.cycle + last.cycles == machine.last_run.cycles


@pytest.mark.full
@pytest.mark.parametrize(
    "options",
    [
        {"method": "wnaf", "window": 6, "coordinates": "chudnovsky"},
        {"method": "sliding", "window": 5, "coordinates": "projective"},
        {"method": "naf", "coordinates": "mixed", "inversion": "fermat"},
        {"method": "binary-lr", "coordinates": "jacobian", "partition": "point"},
        {"method": "auto"},
    ],
    ids=lambda options: options["method"],
)
def test_what_overflows_the_memory_on_the_widest_prime(devices, options):
    k, point = 0xFB4D_29A7, Twin("P-521", 5).point
    found = devices.agree(lambda device: device.multiply("P-521", k, point, **options))
    assert found == Twin("P-521", 5 * k).point


@pytest.mark.parametrize("inversion", ["unit", "fermat"])
@pytest.mark.parametrize("coordinates", ["affine", "mixed"])
def test_equal_points_and_infinity(machine, coordinates, inversion):
    options = {"method": "naf", "coordinates": coordinates, "inversion": inversion}
    g = P192.generator
    assert machine.multiply_add(P192, 3, g, 3, g, **options) == Twin("P-192", 6).point
    assert machine.multiply_add(P192, 3, g, 3, P192.negate(g), **options) is None
    assert machine.multiply(P192, 0, g, **options) is None
    assert machine.multiply(P192, 1, g, **options) == g


@pytest.mark.full
def test_single_operations_are_the_machines(devices):
    p, g = P192.p, P192.generator
    assert devices.quotient(p, 3, 5) == 3 * pow(5, -1, p) % p
    assert devices.agree(lambda device: device.field(p).subtract(3, 5)) == p - 2
    assert devices.agree(lambda device: device.double(P192, g)) == Twin("P-192", 2).point
    for other in (1, 2):
        total = devices.agree(lambda device, k=other: device.add(P192, g, Twin("P-192", k).point))
        assert total == Twin("P-192", 1 + other).point
        assert "point addition" not in devices.rtl.last_run.in_software


def test_programs_fit_are_made_late_and_use_register_a(machine):
    curve = ecc.get_curve("P-521")
    schedule = machine.schedule(curve, curve.order // 3, method="naf", coordinates="mixed")
    programs = schedule.images()
    assert iter(programs) is programs
    programs = list(programs)
    lowest = min(at for each in programs for part in each.passages for at in part.names)
    assert all(1 + len(each.instructions) <= lowest for each in programs)
    assert "MULT 0, 0, " in str(programs[1]) and str(programs[1]).endswith("STOP")

    def cycles(programs):
        return sum(program.cycles(0) for program in programs)

    assert cycles(programs) < 0.94 * cycles(schedule.images(use_register=False))
    machine.multiply(curve, curve.order // 3, curve.generator, method="naf", coordinates="mixed")
    assert machine.last_run.breakdown.overlapped > 0


@pytest.mark.full
@pytest.mark.parametrize("curve", NIST_CURVES)
def test_nist_vectors(devices, curve):
    check_vector_sample(devices, curve)


def test_batches(machine, software):
    key = machine.generate_key(P192)
    signatures = key.sign_many([b"a", b"b"])
    public = software.public_key(P192, key.public_key().point)
    assert public.verify_many(signatures, [b"a", b"b"]) == [True, True]
    assert key.public_key().verify_many(signatures, [b"a", b"a"]) == [True, False]


@pytest.mark.full
@pytest.mark.parametrize("interrupted", [False, True])
def test_a_private_scalar_does_not_outlive_its_call(devices, monkeypatch, interrupted):
    for device in devices:
        bus, key = device._supervisor.coprocessor.bus, device.private_key(P192, 0xB4D2_9A63_1234)
        peer, pause, pauses = Twin("P-192", 7).point, bus.pause, []

        def watched(cycles, pause=pause, pauses=pauses):
            pause(cycles)
            pauses.append(cycles)
            if interrupted and len(pauses) == 2:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(bus, "pause", watched)
            if interrupted:
                with pytest.raises(KeyboardInterrupt):
                    key.exchange(peer)
            else:
                key.exchange(peer)
        assert not bus.read(MEMORY.offset, 512).any()
        bare.write(bus, MEMORY.offset, 0, instruction(ADD | 4, 0, 0, 100), instruction(STOP))
        bare.write(bus, bare.Register.COMMAND, bare.Command.RUN)
        assert bare.finish(bus) and not bus.read(MEMORY.offset + 400, 17).any(), "register A"
        bare.reset(bus)


def test_a_users_function_runs_if_it_needs_no_choice(machine):
    @ecc.program(P192)
    def cube_over(x, y):
        return x**3 / y

    @ecc.program(P192)
    def chosen(k: ecc.Word, x):
        return ecc.select(k.bit(0), x, x * x)

    assert cube_over(machine, 4, 8) == 8
    with pytest.raises(ecc.DivisionByZero):
        cube_over(machine, 4, 0)
    with pytest.raises(ecc.InvalidProgram, match="the nist core"):
        chosen(machine, 1, 2)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda device: device.generate_key("secp256k1").sign(b"message"), "P-192"),
        (lambda device: device.field(23).add(1, 2), "five fields"),
        (lambda device: device.profile("sign", "P-192"), "not one fixed program"),
        (lambda device: ecc.assemble(".modulus 23\nNOP", core="ananyi"), "memory images"),
        (lambda device: device.schedule(P192, 5, method="binary-lr", shape="loop"), "unrolled"),
        (lambda device: ecc.connect("model", "nist").schedule(P192, 5).images(), "ananyi"),
        (lambda device: device.schedule(P192, 5).images((1, 2)), "not on"),
    ],
    ids=range(7),
)
def test_what_the_machine_lacks_is_refused_by_name(machine, call, reason):
    with pytest.raises(ecc.InvalidArgument, match=reason):
        call(machine)


def test_cores_can_be_swapped_to_it_and_back():
    with ecc.connect("model", "nist", allow_variable_time=True) as device:
        key, peer = device.private_key(P192, 5), Twin("P-192", 7).point
        secret = key.exchange(peer)
        for core in ("ananyi", "nist"):
            device.swap_core(core)
            assert key.exchange(peer) == secret and device.core.name == core


@pytest.mark.full
def test_the_steppers_phases_are_the_hardwares(tmp_path):
    made = ananyi.assemble("ADD X, X, 0\nJUMP 4\nSTOP\nMULT 0, 0, Z\nSUB Z, 0, Z", P192, X=3)
    with ecc.connect("amaranth", "ananyi", waveform=tmp_path / "run.vcd") as device:
        assert made.read(device.run_image(made), "Z") == 0
    with opened(tmp_path / "run.vcd") as recording:
        phases = [sample["control.phase"] for sample in recording.cycles(["control.phase"])]
    seen = [(name, len(list(run))) for name, run in groupby(phases) if name != Phase.IDLE.name]
    assert seen == [each for step in ananyi.step_image(made) for each in step.phases.items()]


@pytest.mark.full
def test_it_is_still_while_stopped():
    made = ananyi.assemble("MULT X, X, Y\nINV Y, Y\nSUB X, Y, Y", "P-384", X=3)
    for device in opened_device("rtl", "ananyi", activity=True):
        with device.activity() as running:
            device.run_image(made)
        assert running.by_part["multiplier"] > 0 and running.by_part["registers"] > 0
        bus = device._supervisor.coprocessor.bus
        bare.run(bus, made.words)
        bare.write(bus, bare.Register.COMMAND, bare.Command.CLEAR)
        bus.simulator.run(20)
        with device.activity() as stopped:
            assert bus.simulator.run(1000) == 1000
        assert stopped.toggles == 0


@pytest.mark.full
def test_its_overlay_on_the_simulated_board(software):
    for device in opened_device("virtual", "ananyi", allow_variable_time=True):
        key = device.generate_key(P192)
        software.public_key(P192, key.public_key().point).verify(key.sign(b"message"), b"message")
        assert device.run_image([0, instruction(STOP)]) == image(instruction(STOP))

"""Keys on a core that cannot run a whole protocol step, and across a swap of cores."""

from dataclasses import dataclass, replace

import pytest

import pynq_driver as ecc
from hw.spec.cores import CORES, FAST
from pynq_driver.device import selection
from pynq_driver.device.known_answer import check_known_answers
from pynq_driver.engine.backends.model import ModelBus
from tests.cores.units import Searching, Slow, small_core
from tests.inside import supervisor_of
from tests.programs.toys import GF23, curves_over, multiples, points_of
from tests.references import pyca

ORDER, CHECKS = "arithmetic modulo the order", "point checks"
P256 = ecc.get_curve("P-256")


@dataclass(frozen=True)
class OnePrime(Slow):
    prime: int = 23

    def setup(self, core, modulus):
        if modulus.value != self.prime:
            raise ValueError("this unit has one prime")
        return super().setup(core, modulus)


def one_prime_core(prime):
    bits = -(-prime.bit_length() // 16) * 16
    return small_core(OnePrime(0, prime=prime), width=bits, modulus_bits=bits, registers=64)


def test_ecdsa_and_ecdh_agree_with_pyca():
    ours, theirs = pyca.Twin("P-256", 0xC0FFEE << 200), pyca.Twin("P-256", 0xDECAF << 100)
    with ecc.connect("model", one_prime_core(P256.p), allow_variable_time=True) as device:
        key = device.private_key("P-256", 0xC0FFEE << 200)
        assert ours.accepts(key.sign(b"message"), b"message")
        assert device.last_run.in_software == (ORDER, CHECKS)
        assert device.last_run.backend == "model"
        assert device.last_run.cycles > 256 * 11
        public = device.public_key("P-256", theirs.point)
        signature = theirs.sign(b"message")
        assert public.verify_many([signature] * 2, [b"message", b"other"]) == [True, False]
        assert key.exchange(public) == ours.exchange(theirs)
        with pytest.raises(ecc.InvalidArgument, match="not one fixed program"):
            device.profile("sign", "P-256")


def test_the_host_takes_no_part_of_a_key_unasked():
    with ecc.connect("model", one_prime_core(23)) as device:
        assert device.core.constant_time
        key, peer = device.private_key(GF23, 5), GF23.generator
        for use in (key.public_key, lambda: key.sign(b""), lambda: key.exchange_many([peer])):
            with pytest.raises(ecc.InvalidArgument, match=r"host's part.*allow_variable_time"):
                use()
        assert device.multiply(GF23, 2, peer) == device.add(GF23, peer, peer)


def test_the_fast_core_needs_no_help(model):
    model.generate_key("P-256").sign(b"message")
    assert model.last_run.in_software == ()


@pytest.mark.parametrize(
    "curve", [GF23, next(c for c in curves_over(23) if c.cofactor > 1 and c.order > 10)]
)
def test_every_multiple_and_signature_on_a_toy_curve(curve, software):
    with ecc.connect("model", one_prime_core(23), allow_variable_time=True) as device:
        for point in points_of(23, curve.a, curve.b)[:2]:
            for k, expected in enumerate(multiples(23, curve.a, point, 33)):
                assert device.multiply(curve, k, point) == expected
            assert device.multiply(curve, 3**40, point) == software.multiply(curve, 3**40, point)
        for d in range(1, curve.order, 3):
            keys = device.private_key(curve, d), software.private_key(curve, d)
            assert len({key.sign(b"toy", deterministic=True) for key in keys}) == 1


def test_a_wrong_result_is_withheld():
    @dataclass(frozen=True)
    class Faulty(OnePrime):
        def behaviour(self, core, op, setup):
            true = super().behaviour(core, op, setup)
            return replace(true, compute=lambda a, b: true.compute(a, b) | 1 << 77)

    core = replace(one_prime_core(P256.p), units=(Faulty(0, prime=P256.p),))
    with ecc.connect("model", core, allow_variable_time=True) as device:
        with pytest.raises(ecc.HardwareError, match="withheld"):
            device.generate_key("P-256").sign(b"message")
        with pytest.raises(ecc.HardwareError, match="known-answer test on P-256"):
            check_known_answers(supervisor_of(device))


@pytest.mark.parametrize(("curve", "core"), [("P-384", "fast"), ("K-163", "binary")])
def test_a_curve_that_is_not_served_names_a_core_that_serves_it(curve, core):
    with ecc.connect("model", one_prime_core(P256.p)) as device:
        assert device.serves("P-256")
        assert not device.serves(curve)
        with pytest.raises(ecc.InvalidArgument, match=f"the {core} core serves it"):
            device.generate_key(curve).sign(b"message")


@pytest.mark.parametrize("name", CORES)
def test_each_named_core_passes_its_known_answer_test(name):
    with ecc.connect("model", name) as device:
        check_known_answers(supervisor_of(device))
        assert supervisor_of(device).tally.cycles > 0


def test_keys_outlive_a_swap():
    reference = pyca.Twin("P-256", 1234567)
    with ecc.connect("model", allow_variable_time=True) as device:
        key = device.private_key("P-256", 1234567)
        public, cycles = key.public_key(), []
        for core in (one_prime_core(P256.p), FAST):
            device.swap_core(core)
            assert device.core == core
            (signature,) = key.sign_many([b"message"])
            cycles.append(device.last_run.cycles)
            assert reference.accepts(signature, b"message")
            public.verify(signature, b"message")
    assert cycles[0] > 2 * cycles[1]


@pytest.mark.parametrize("registers", [32, 128], ids=["assisted", "whole"])
def test_a_swap_does_not_slip_a_key_onto_a_variable_time_core(registers):
    core = small_core(Slow(0), Searching(1), registers=registers, table_entries=64)
    with ecc.connect("model") as device:
        key = device.private_key(GF23, 5)
        public, signature = key.public_key(), key.sign(b"message")
        device.swap_core(core)
        public.verify(signature, b"message")
        for use in (
            lambda: key.sign(b""),
            lambda: key.sign_many([b""]),
            lambda: key.exchange(public),
        ):
            with pytest.raises(ecc.InvalidArgument, match="allow_variable_time"):
                use()
    with ecc.connect("model", core, allow_variable_time=True) as device:
        key = device.private_key(GF23, 5)
        assert key.public_key().verify_many(key.sign_many([b"a"]), [b"a"]) == [True]


def test_a_failed_swap_keeps_the_present_core(monkeypatch):
    with ecc.connect("model") as device:
        key = device.generate_key(GF23)
        with pytest.raises(ecc.InvalidArgument, match="unknown core"):
            device.swap_core("slow")
        monkeypatch.setattr(selection, "_open_bus", lambda *_: ModelBus(FAST))
        with pytest.raises(ecc.HardwareError, match="holds the fast core, not small"):
            device.swap_core(one_prime_core(23))
        assert device.core == FAST
        key.public_key().verify(key.sign(b"message"), b"message")
        with pytest.raises(ecc.InvalidArgument, match="inside a batch"):
            key.sign_many(device.swap_core("fast") for _ in range(1))

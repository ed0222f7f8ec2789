"""Random and boundary scalars on the Verilog, against python-ecdsa."""

import random

import pytest

import pynq_driver as ecc
from tests.methods.combinations import ADMITTED, PARTITIONS
from tests.methods.reference import product
from tests.references.vectors import NIST_CURVES


def long_scalars(curve):
    n = curve.order
    return [random.Random(curve.name).randrange(n), n - 1, n, n + 1]


def check(device, name, scalars, **options):
    curve = ecc.get_curve(name)
    stored = options.get("method", "").startswith("fixed")
    point = curve.generator if stored else product(curve, 7, curve.generator)
    for k in scalars:
        assert device.multiply(curve, k, point, **options) == product(curve, k, point), k
        assert device.last_run.backend == device.backend


@pytest.mark.full
@pytest.mark.parametrize(("method", "coordinates"), ADMITTED)
@pytest.mark.parametrize("name", NIST_CURVES)
def test_every_combination(rtl, name, method, coordinates):
    scalars = [0, 1, 2, *long_scalars(ecc.get_curve(name))]
    check(rtl, name, scalars, method=method, coordinates=coordinates)


@pytest.mark.parametrize(("index", "combination"), list(enumerate(ADMITTED[::7])), ids=str)
def test_a_sample_of_those(rtl, index, combination):
    method, coordinates = combination
    options = {"method": method, "coordinates": coordinates}
    inverts_often = coordinates == "affine" or combination == ("binary-rl", "mixed")
    name = "P-192" if inverts_often else NIST_CURVES[index % 3]
    short = [] if method in ("always-add", "ladder") and inverts_often else [0, 1, 2]
    check(rtl, name, [*short, long_scalars(ecc.get_curve(name))[index % 4]], **options)


@pytest.mark.full
@pytest.mark.parametrize("name", NIST_CURVES[3:])
def test_the_wide_curves(rtl, name):
    scalars = [0, 1, 2, *long_scalars(ecc.get_curve(name))]
    check(rtl, name, scalars, method="fixed-window", coordinates="projective")
    check(rtl, name, scalars[:4], method="wnaf", coordinates="jacobian")


@pytest.mark.full
@pytest.mark.parametrize("partition", PARTITIONS[1:])
def test_partitions_take_the_models_cycles(rtl, model, partition):
    for device in (rtl, model):
        check(device, "P-256", [0xFACE_0FF1], method="wnaf", partition=partition)
    assert rtl.last_run.cycles == model.last_run.cycles


@pytest.mark.parametrize("shape", ["calls", "unrolled", "loop", "loop-calls"])
def test_shapes_take_the_models_cycles(rtl, model, shape):
    for device in (rtl, model):
        check(device, "P-256", [3**180], method="binary-lr", shape=shape)
    assert rtl.last_run.cycles == model.last_run.cycles


def test_fermat_and_two_products(rtl):
    curve = ecc.get_curve("P-256")
    k, m, point = 3**160, 5**110, product(curve, 7, curve.generator)
    found = rtl.multiply_add(curve, k, curve.generator, m, point, window=3, inversion="fermat")
    assert found == product(curve, k + 7 * m, curve.generator)


def test_streaming_through_pynq(virtual):
    check(virtual, "P-256", [3**160], method="naf", shape="unrolled")


@pytest.mark.parametrize("name", ["brainpoolP256r1", "secp256k1"])
@pytest.mark.parametrize("coordinates", ["projective", "jacobian", "chudnovsky"])
def test_other_values_of_a(model, name, coordinates):
    check(model, name, [3**40], method="naf", coordinates=coordinates)

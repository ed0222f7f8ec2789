"""The attack of the lesson on correlation finds a key only if the masks are turned off."""

import random

import numpy as np
import pytest

import pynq_driver as ecc
from pynq_driver.measure.faults.trials import seeded_randomness

TOY = ecc.Curve(p=65521, a=65518, b=10, generator=(21817, 43092), order=65183)
D = 45685
ONES = np.array([number.bit_count() for number in range(2**16)])


def correlation(rows, others):
    rows, others = (each - each.mean(axis=-1, keepdims=True) for each in (rows, others))
    sizes = np.multiply.outer(np.linalg.norm(rows, axis=-1), np.linalg.norm(others, axis=-1))
    return rows @ others.T / np.maximum(sizes, 1e-9)


def collect(device, d, count, deterministic):
    key, draw = device.private_key(TOY, d), random.Random(d)
    return device.traces(
        lambda digest: key.sign_digest(digest, format="raw", deterministic=deterministic),
        [draw.randbytes(2) for _ in range(count)],
    )


def predictions(traces, d):
    z, r = (each[:, :2].astype(np.int64) @ [256, 1] for each in (traces.inputs, traces.outputs))

    def held(x):
        return x % TOY.order * (traces.radixes[TOY.order] % TOY.order) % TOY.order

    return [ONES[held(r * d)], ONES[held(r * d) ^ held(d)], ONES[held(z + r * d)]]


@pytest.mark.full
@pytest.mark.parametrize(
    ("blinding", "deterministic"), [(False, True), (None, True), (None, False)]
)
def test_the_key_is_found_only_without_masks(blinding, deterministic):
    with seeded_randomness(""), ecc.connect("model", activity=True, blinding=blinding) as device:
        own, stolen = (collect(device, d, 60, deterministic) for d in (12345, D))
    fits = correlation(np.array(predictions(own, 12345)), own.samples.T)
    model, cycle = np.unravel_index(fits.argmax(), fits.shape)
    guesses = predictions(stolen, np.arange(TOY.order).reshape(-1, 1))[model]
    scores = correlation(guesses, stolen.samples[:, cycle])
    assert (scores.argmax() == D) == (blinding is False)
    assert fits.max() > 0.9 if blinding is False else fits.max() < 0.7

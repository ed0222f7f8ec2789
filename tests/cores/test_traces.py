"""Sets of traces, and the instruction behind each of their cycles."""

import numpy as np
import pytest

import pynq_driver as ecc
from pynq_driver import cores
from tests.conftest import opened_device

P = 65521
CORE = cores.toy_core()
SQUARE = ecc.assemble(f".modulus {P}\n.input x\n.output y\nMUL y, x, x", CORE)
VALUES = range(1000, 65000, 1601)


@pytest.fixture(scope="module", params=["model", pytest.param("rtl", marks=pytest.mark.full)])
def counting(request):
    yield from opened_device(request.param, CORE, activity=True)


def squares(device, values=VALUES, **options):
    return device.traces(lambda x: SQUARE(device, x), values, **options)


def test_the_arrays_have_a_row_for_each_input(counting):
    traces = squares(counting, [3, 300])
    assert traces.inputs.tolist() == [[0, 3], [1, 44]]
    assert [int.from_bytes(row, "big") for row in traces.outputs] == [9, 300**2 % P]
    assert (traces.samples.dtype, traces.inputs.dtype) == (np.float32, np.uint8)
    assert traces.samples.shape == (2, *traces.instructions.shape)
    assert traces.lengths[0] == traces.lengths[1]


def test_the_product_shows_in_the_cycle_that_is_said_to_write_it(counting):
    traces = squares(counting)
    held = [x * x * traces.radixes[P] % P for x in VALUES]
    # The register holds the last job's square, and the first input has run once before.
    changes = [(new ^ old).bit_count() for old, new in zip(held[:1] + held, held, strict=False)]
    written = f"MUL r{SQUARE.registers['y']}, r0, r0"
    (cycle,) = (
        at
        for at, text in enumerate(traces.instructions)
        if any(each.startswith(written) and each.endswith("writes") for each in text.split("; "))
    )
    near = traces.samples[:, cycle - 6 : cycle + 7]
    fits = [np.corrcoef(column, changes)[0, 1] if column.std() else 0 for column in near.T]
    assert np.argmax(fits) == 6 and fits[6] > 0.5, np.round(fits, 2)


def test_noise_has_the_size_asked_for_and_repeats_with_its_seed():
    with ecc.connect("model", CORE, activity=True) as device:
        clean, noisy, again = (squares(device, noise=noise, seed=1).samples for noise in (0, 3, 3))
    assert np.array_equal(noisy, again) and 2.8 < (noisy - clean).std() < 3.2


def test_traces_of_unequal_length_are_filled_up():
    program = ecc.assemble(".input k\nBRANCH k, end\nNOP | DELAY 50\nend:", CORE)
    with ecc.connect("model", CORE, activity=True) as device:
        traces = device.traces(lambda k: program(device, k), [1, 0])
    assert traces.lengths[1] - traces.lengths[0] == 51
    assert traces.samples.shape == (2, traces.lengths[1]) and traces.outputs.shape == (2, 0)


def test_what_cannot_be_traced_is_named(model):
    with pytest.raises(ecc.InvalidArgument, match="activity=True"):
        squares(model)
    with ecc.connect("model", CORE, activity=True) as device:
        for attempt, cause in [
            (lambda: squares(device, []), "at least one input"),
            (lambda: squares(device, ["3"]), "not this str"),
            (lambda: squares(device, noise=-1), "standard deviation"),
            (lambda: device.traces(abs, [1]), "ran nothing"),
        ]:
            with pytest.raises(ecc.InvalidArgument, match=cause):
                attempt()

"""One row goes by slices and many by numpy. Both must lay out, check and encode alike."""

from itertools import product
from random import Random

import pytest
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.schemes.columns import split, unpack_pair
from pynq_driver.crypto.schemes.signature_der import decode, decode_all
from pynq_driver.crypto.schemes.signature_formats import SIGNATURE_FORMATS
from pynq_driver.crypto.schemes.stage import Stage
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor import Outcome
from pynq_driver.engine.supervisor.jobs import pack_job, pack_result

SIZES = [1, 3, 20, 32, 66]


def routine_for(size):
    return Routine(name="any", inputs=4, outputs=2, bits=-(-size // 2) * 16, secret=False)


@pytest.mark.parametrize("size", SIZES)
def test_jobs_are_the_numbers_low_word_first(size):
    draw, routine, short = Random(size), routine_for(size), -(-size // 2)
    stage = Stage(routine, [5], [[size, short], [size]], size, 256**size)
    rows = [[draw.randbytes(each) for each in (size, short, size)] for _ in range(5)]
    expected = [pack_job(routine, [5, *(int.from_bytes(v, "big") for v in row)]) for row in rows]
    assert [stage.jobs(a + b, c)[1] for a, b, c in rows] == expected
    columns = b"".join(a + b for a, b, _ in rows), b"".join(c for *_, c in rows)
    assert stage.jobs(*columns)[1] == b"".join(expected)


@pytest.mark.parametrize("size", SIZES)
def test_a_flagged_or_oversized_result_is_withheld(size):
    routine, limit = routine_for(size), 256**size - 256 ** (size // 2)
    stage, top = Stage(routine, [], [], size, limit), 1 << 32 * routine.words - 1
    outcomes = [
        *(Outcome(0, pair) for pair in [(0, limit - 1), (limit - 1, 1), (limit - 256 // 2, 0)]),
        *(Outcome(0, pair) for pair in [(limit, 1), (1, limit), (1, top | limit)]),
        Outcome(4, (1, 1)),
    ]
    faults = {3: Fault.CORRUPT, 4: Fault.CORRUPT, 5: Fault.CORRUPT, 6: 4}
    rows = [
        bytes(2 * size) if row in faults else b"".join(v.to_bytes(size, "big") for v in each.values)
        for row, each in enumerate(outcomes)
    ]
    results = [pack_result(each, routine.words) for each in outcomes]
    assert stage.outputs(b"".join(results)) == (b"".join(rows), faults)
    for row, result in enumerate(results):
        assert stage.outputs(result) == (rows[row], {0: faults[row]} if row in faults else {})


@pytest.mark.parametrize("size", SIZES)
def test_a_column_of_signatures_is_encoded_as_pyca_does(size):
    draw = Random(size)
    tops = [bytes([top]) for top in (0, 1, 0x7F, 0x80, 0xFF)]
    column = b"".join(draw.choice(tops) + draw.randbytes(size - 1) for _ in range(400))
    expected = [encode_dss_signature(*unpack_pair(raw)) for raw in split(column, 2 * size)]
    encode = SIGNATURE_FORMATS["der"].encode_column
    assert encode(column, 2 * size) == expected
    assert (
        encode(column[:-2] + b"\0\0", 2 * size)[-1]
        == encode(column[-2 * size : -2] + b"\0\0", 2 * size)[0]
    )
    assert [encode(raw, 2 * size)[0] for raw in split(column, 2 * size)] == expected


@pytest.mark.parametrize("size", [20, 32, 64])
def test_a_block_of_der_is_read_as_each_signature_is(size):
    draw, tops = Random(size), (0, 1, 0x7F, 0x80, 0xFF)
    raws = [
        b"".join(bytes([top]) + draw.randbytes(size - 1) for top in pair)
        for pair in [*product(tops, repeat=2)] * 2
    ]
    raws[:2] = bytes(2 * size), bytes(size - 1) + b"\1" + b"\1" + bytes(size - 1)
    sound = [encode_dss_signature(*unpack_pair(raw)) for raw in raws]
    assert decode_all(sound, size) == raws == [decode(each, size) for each in sound]
    for der in (sound[6], sound[8], sound[18]):
        changed = [der[:at] + bytes([v]) + der[at + 1 :] for at in range(len(der)) for v in tops]
        for each in (*changed, der[:-1], der + b"\0", b""):
            raw = decode(each, size)
            assert decode_all([each, *sound], size) == (raw and [raw, *raws])

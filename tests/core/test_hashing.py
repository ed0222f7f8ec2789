"""The hash unit and the key slots in a whole core: NIST's vectors, and who can read a slot."""

from dataclasses import replace

import numpy as np
import pytest

from hw.spec import isa, registers
from hw.spec.cores import FAST, SMALL
from hw.spec.isa import Op, Slot
from hw.spec.registers import Register, Status
from pynq_driver.crypto.formulas.hashing import INITIAL_VALUE, message_digest
from pynq_driver.engine.backends.words import from_words, to_words
from pynq_driver.engine.compiler.language import compress, trace
from tests.conftest import opened_device
from tests.core.bare import bundle, program, stop
from tests.inside import run_rows, supervisor_of
from tests.references import vectors
from tests.references.nonces import halves, padded

LAST_SLOT = isa.KEY_SLOTS - 1
VALUES = [3**333 + part for part in range(isa.KEY_PARTS)]


@pytest.fixture(params=[FAST, pytest.param(SMALL, marks=pytest.mark.full)], ids=lambda c: c.name)
def device(request):
    yield from opened_device("rtl", request.param)


def hashed(device, function, jobs):
    routine = trace(function, name="hash", inputs=len(jobs[0]), bits=256, secret=False)
    results = run_rows(supervisor_of(device), routine, np.array([to_words(j, 8) for j in jobs]))
    assert not results[:, 0].any()
    return from_words(results[:, 1:].ravel(), 8)


def test_nists_short_messages_in_one_block_of_jobs(device):
    messages, digests = zip(*vectors.sha256("SHA256ShortMsg"), strict=True)
    jobs = [halves(padded(message, 2)) for message in messages]
    assert len(jobs) == 65
    assert hashed(device, lambda *blocks: [message_digest(blocks)], jobs) == list(digests)


@pytest.mark.full
def test_nists_long_messages_a_block_at_a_time(device):
    messages, digests = zip(*vectors.sha256("SHA256LongMsg"), strict=True)
    rests = [halves(padded(message, 1)) for message in messages]
    found = [INITIAL_VALUE] * len(rests)
    while going := [index for index, rest in enumerate(rests) if rest]:
        jobs = [[found[each], rests[each].pop(0), rests[each].pop(0)] for each in going]
        values = hashed(device, lambda *operands: [compress(*operands)], jobs)
        for index, value in zip(going, values, strict=True):
            found[index] = value
    assert len(found) == 64 and found == list(digests)


def read_slot(bare, secret, keys):
    reads = [
        bundle(Slot(Op.KEY, d=1 + part, c=0), immediate=isa.KEY_IMMEDIATE.pack(part=part))
        for part in range(isa.KEY_PARTS)
    ]
    made = program([*reads, stop()], inputs=1, outputs=len(reads), first_output=1, secret=secret)
    return bare.run(replace(made, shape=replace(made.shape, keys=keys)), [[LAST_SLOT]]).outputs[0]


def test_a_slot_is_read_only_with_both_modes_and_lasts_until_a_reset(bare):
    words = to_words(VALUES, registers.KEYS_INDEX.pack(entry=1))
    place = registers.KEYS.offset + 4 * LAST_SLOT * words.size
    crc = bare.port.read(Register.CRC, 1)
    bare.port.write(place, words)
    assert bare.port.read(Register.CRC, 1) == crc
    assert not bare.port.read(place, words.size).any()
    assert bare.port.read(Register.STATUS, 1)[0] & Status.REFUSED

    for secret, keys in ((1, 1), (1, 0), (0, 1), (0, 0), (1, 1)):
        assert read_slot(bare, secret, keys) == [value * secret * keys for value in VALUES]
    bare.port.reset()
    assert not any(read_slot(bare, 1, 1))

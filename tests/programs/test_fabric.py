"""The routines that hash and make their nonces on the core, and the slots that hold their keys."""

import hashlib
import os
import random
from itertools import count, product

import pytest

import pynq_driver as ecc
from hw.spec import registers
from hw.spec.cores import FAST, SMALL
from hw.spec.isa import KEY_SLOTS, Control, Op, Slot
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.schemes.dsa.fabric_routines import signing_in_slot, verifying_message
from pynq_driver.crypto.schemes.dsa.slot_key import SlotKey, z_sizes
from pynq_driver.crypto.schemes.ecdh.routines import exchange
from pynq_driver.crypto.schemes.ecdsa import routines as ecdsa
from pynq_driver.crypto.schemes.slot_stage import key_in_slot
from pynq_driver.crypto.schemes.sm2 import routines as sm2
from pynq_driver.engine.backends.model import ModelBus
from pynq_driver.engine.compiler.cache import compile_routine
from pynq_driver.engine.compiler.evaluate import _OPERATIONS, evaluate
from pynq_driver.engine.compiler.graph import Kind
from pynq_driver.engine.compiler.taint import Sink, findings
from pynq_driver.engine.supervisor import Supervisor
from pynq_driver.engine.supervisor.core_driver import CoreDriver
from pynq_driver.engine.supervisor.jobs import pack_job, pieces, unpack_result
from tests.core.bare import bundle, program, stop
from tests.references.affine import multiple
from tests.references.nonces import halves, nonce, padded

P256 = ecc.get_curve("P-256")
SIGN = signing_in_slot(ecdsa.sign, P256, 0, 32)


@pytest.fixture
def supervisor():
    return Supervisor(CoreDriver(ModelBus(FAST), FAST))


def run_block(supervisor, routine, jobs):
    results = supervisor.run_block(routine, b"".join(pack_job(routine, job) for job in jobs))
    return [
        unpack_result(each, routine.words) for each in pieces(results, len(results) // len(jobs))
    ]


def signed_number(curve, message):
    digest = int.from_bytes(hashlib.sha256(message).digest(), "big")
    return digest >> max(0, 256 - curve.order.bit_length())


def signature(curve, d, z, ticket):
    k = nonce("ECDSA", curve, d, z, ticket)
    r = multiple(curve.p, curve.a, k, curve.generator)[0] % curve.order
    return r, (z + r * d) * pow(k, -1, curve.order) % curve.order


def signs_with(supervisor, key, d):
    ticket = key.tickets(1)
    return supervisor.run(SIGN, *halves(ticket), 7) == (0, signature(P256, d, 7, ticket))


@pytest.mark.parametrize("name", ["P-192", "P-224", "P-256", "brainpoolP256r1", "P-384", "P-521"])
def test_nonces_follow_the_written_construction(name):
    curve, draw = ecc.get_curve(name), random.Random(name)
    d, z = draw.randrange(1, curve.order), draw.getrandbits(curve.order.bit_length())
    key = SlotKey("ECDSA", curve, d)
    ticket, in_pieces = key.tickets(1), z.to_bytes(32 * len(z_sizes(curve.order_bytes)), "big")
    routine = signing_in_slot(ecdsa.sign, curve, 0, curve.order_bytes)
    assert evaluate(routine, halves(ticket + in_pieces)) == (0, signature(curve, d, z, ticket))

    expected = signature(curve, d, signed_number(curve, b"message"), ticket)
    routine = signing_in_slot(ecdsa.sign, curve, 1, 0)
    assert evaluate(routine, halves(ticket + padded(b"message", 1))) == (0, expected)


def test_sm2_takes_its_nonce_in_the_same_way(supervisor):
    curve, d, z = ecc.get_curve("SM2"), 7**80, 5**100
    key = SlotKey("SM2", curve, d)
    ticket = key.tickets(1)
    k = nonce("SM2", curve, d, z, ticket)
    r = (z + multiple(curve.p, curve.a, k, curve.generator)[0]) % curve.order
    s = (k - r * d) * pow(1 + d, -1, curve.order) % curve.order
    assert supervisor.run(signing_in_slot(sm2.sign, curve, 0, 32), *halves(ticket), z) == (
        0,
        (r, s),
    )


def test_a_block_of_mixed_lengths_is_signed_and_verified(supervisor):
    d, messages = 7**80, [b"", b"a" * 55, bytes(56), bytes(119), bytes(128), b"b" * 183, b"c" * 64]
    key = SlotKey("ECDSA", P256, d)
    tickets = pieces(key.tickets(len(messages)), 32)
    rows = [halves(padded(message, 3)) for message in messages]
    jobs = [halves(ticket) + row for ticket, row in zip(tickets, rows, strict=True)]
    pairs = [
        signature(P256, d, signed_number(P256, message), ticket)
        for message, ticket in zip(messages, tickets, strict=True)
    ]
    signed = run_block(supervisor, signing_in_slot(ecdsa.sign, P256, 3, 0), jobs)
    assert signed == [(0, pair) for pair in pairs]

    point = multiple(P256.p, P256.a, d, P256.generator)
    jobs = [[*point, *pair, *row] for pair, row in zip(pairs, rows, strict=True)][1:]
    jobs[-1][4] ^= 1
    verdicts = run_block(supervisor, verifying_message(ecdsa.verify, P256, 3), jobs)
    assert [each.faults for each in verdicts] == [0] * 5 + [Fault.BAD_SIGNATURE]


def test_tickets_differ_though_the_randomness_repeats(monkeypatch):
    monkeypatch.setattr(os, "urandom", bytes)
    key = SlotKey("ECDSA", P256, 5)
    reader, writer = os.pipe()
    if not (child := os.fork()):
        os.write(writer, key.tickets(3))
        os._exit(0)
    os.waitpid(child, 0)
    tickets = os.read(reader, 96) + key.tickets(3) + key.tickets(1) + key.tickets(1)
    os.close(reader), os.close(writer)
    assert len(set(pieces(tickets, 32))) == 8


def test_a_key_crosses_the_bus_once_and_again_after_a_reset(supervisor):
    key = SlotKey("ECDSA", P256, 11)
    assert signs_with(supervisor, key, 11)
    run_block(supervisor, SIGN, [[*halves(key.tickets(1)), 7]] * 2)
    assert signs_with(supervisor, key, 11) and supervisor.last_run.loaded_words == 0
    supervisor.reload()
    assert not supervisor.coprocessor.bus._engine.windows[registers.KEYS].any()
    assert signs_with(supervisor, key, 11)


def test_keys_that_share_a_slot_take_turns(supervisor):
    keys = {d: SlotKey("ECDSA", P256, d) for d in range(1, KEY_SLOTS + 2)}
    rivals = next((a, b) for b in keys for a in range(1, b) if keys[a].slot == keys[b].slot)
    assert all(signs_with(supervisor, keys[d], d) for d in rivals * 2)
    others = next(d for d in keys if keys[d].slot != keys[rivals[0]].slot), rivals[0]
    for merged in (rivals, others):
        tickets = {d: keys[d].tickets(1) for d in merged}
        outcomes = run_block(supervisor, SIGN, [[*halves(each), 7] for each in tickets.values()])
        assert outcomes == [(0, signature(P256, d, 7, each)) for d, each in tickets.items()]


def test_a_dropped_key_leaves_its_slot_with_the_next_job(supervisor):
    key = SlotKey("ECDSA", P256, 11)
    job, slots = halves(key.tickets(1)), supervisor.coprocessor.bus._engine.windows[registers.KEYS]
    assert signs_with(supervisor, key, 11) and slots.any()
    del key
    with pytest.raises(ecc.InvalidArgument, match="does not hold"):
        supervisor.run(SIGN, *job, 7)
    assert not slots.any()


@pytest.mark.parametrize("damage", ["emptied", "another key", 0, 1, 2, 3])
def test_a_slot_that_is_not_as_it_was_loaded_signs_nothing(supervisor, damage):
    key, other = SlotKey("ECDSA", P256, 11), SlotKey("ECDSA", P256, 13)
    assert signs_with(supervisor, key, 11)
    slots = supervisor.coprocessor.bus._engine.windows[registers.KEYS].reshape(KEY_SLOTS, 4, -1)
    if damage == "emptied":
        slots[key.slot] = 0
    elif damage == "another key":
        supervisor.coprocessor.key_slots._write(key.slot, other.values)
    else:
        slots[key.slot, damage, 3] ^= 4
    outcome = supervisor.run(SIGN, *halves(key.tickets(1)), 7)
    assert outcome.faults & Fault.CORRUPT and outcome.values == (0, 0)


def wrong_once(kind, number, wrong):
    """Arithmetic for `evaluate` in which the call with this number gives a `wrong` value."""
    calls = count()

    def operation(modulus, *operands):
        right = _OPERATIONS[kind](modulus, *operands)
        return wrong(right) if next(calls) == number else right

    return {kind: operation}


@pytest.mark.parametrize("wrong", [lambda x: 0, lambda x: x ^ 1 << 100], ids=["zero", "bit"])
def test_no_wrong_digest_or_nonce_is_used(wrong):
    curve, d, message = ecc.get_curve("P-224"), 7**70, bytes(64)
    key = SlotKey("ECDSA", curve, d)
    ticket, row = key.tickets(1), halves(padded(message, 2))
    pair = signature(curve, d, signed_number(curve, message), ticket)
    point = multiple(curve.p, curve.a, d, curve.generator)
    for routine, inputs, compressions, right in (
        (signing_in_slot(ecdsa.sign, curve, 2, 0), halves(ticket) + row, 10, pair),
        (verifying_message(ecdsa.verify, curve, 2), [*point, *pair, *row], 4, pair[:1]),
    ):
        for number in range(compressions):
            faults, _ = evaluate(routine, inputs, wrong_once(Kind.COMPRESS, number, wrong))
            assert faults & Fault.CORRUPT
        # The first of each kind cut the digest and reduce the nonce.
        for kind, number in product((Kind.ENTER, Kind.MUL, Kind.ADD, Kind.LEAVE), range(8)):
            faults, outputs = evaluate(routine, inputs, wrong_once(kind, number, wrong))
            assert faults or outputs == right


@pytest.mark.parametrize(
    ("core", "name"),
    [(FAST, "P-256"), (FAST, "P-521"), (SMALL, "P-192")],
    ids=["fast", "wide", "small"],
)
def test_the_routines_that_read_a_slot_take_constant_time(core, name):
    curve = ecc.get_curve(name)
    exchanging = key_in_slot(exchange.masked(curve), curve.p)
    for routine in (signing_in_slot(ecdsa.sign, curve, 3, 0), exchanging):
        assert findings(compile_routine(routine, core, core.contexts), core) == []


@pytest.mark.parametrize(
    "source", [[Slot(Op.KEY, d=1)], [Slot(Op.CHAIN), Slot(Op.COMPRESS, d=1, a=2, b=2)]]
)
def test_the_static_check_follows_a_secret_through_a_slot_and_the_hash_unit(source):
    blank = bundle(Slot(Op.LOAD, d=2), delay=9)
    steps = [blank, *(bundle(slot, delay=200) for slot in source)]
    steps += [bundle(Slot(Op.TEST, c=1), delay=9), bundle(control=Control.BRANCH, argument=0)]
    made = program([*steps, stop()], inputs=1, outputs=0)
    (found,) = findings(made, FAST)
    assert found.sink is Sink.BRANCH and found.inputs == (0,)

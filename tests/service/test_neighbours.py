"""What clients share, and what one can learn of another or do to it."""

from dataclasses import replace
from functools import partial

import pytest

import pynq_driver as ecc
from hw.spec import isa, registers
from hw.spec.cores import FAST
from hw.spec.isa import Bundle, Control, Op, Slot
from hw.spec.jobs import RunShape
from hw.spec.unit import Modulus
from pynq_driver.device.service import wire
from pynq_driver.engine.compiler.program import CompiledProgram
from pynq_driver.engine.supervisor import Executable
from tests.inside import bus_of, supervisor_of
from tests.service import services
from tests.service.services import TOY, exchange, in_thread, read_frame
from tests.service.test_backend import ENDLESS, PRODUCT, toy_multiple

SECRET = 0x5EC2E7
P = 2**31 - 1


@pytest.fixture(scope="module", params=["model", pytest.param("rtl", marks=pytest.mark.full)])
def pair(request):
    """Two clients of a service whose core has run nothing else."""
    with in_thread(request.param) as service:
        yield service.connect(), service.connect()


def leftovers(device, slot=Slot(), immediate=0, moduli=(), outputs=1):  # noqa: B008
    """Run one operation on registers that were given no value, which the assembler would refuse."""
    bundles = Bundle((Slot(), slot), immediate, delay=16), Bundle(control=Control.STOP)
    program = CompiledProgram(RunShape(0, 1, 0, 0, outputs, 0, 1), bundles, moduli)
    return supervisor_of(device).run(Executable(program, 100, limit=5000)).values


def test_registers_are_wiped_when_the_core_changes_hands(pair):
    owner, other = pair
    assert ecc.assemble(".input x\n.output y\nMOVE y, x\n")(owner, SECRET) == SECRET
    assert SECRET in leftovers(owner, outputs=64)
    assert leftovers(other, outputs=64) == (0,) * 64


def test_a_built_in_routines_registers_are_wiped_too(pair):
    owner, other = pair
    owner.add(TOY, toy_multiple(1), toy_multiple(2))
    assert leftovers(other, outputs=64) == (0,) * 64
    owner.add(TOY, toy_multiple(1), toy_multiple(2))
    assert any(leftovers(owner, outputs=64))


def test_a_users_table_is_overwritten(pair):
    owner, other = pair
    source = f".input i:word\n.output y:word\n.table t:word = {SECRET}, {SECRET}\n"
    source += "LOAD y, t, i, width=1\n"

    def table(device):
        immediates = (isa.LOAD_IMMEDIATE.pack(base=base, width=0, size=0) for base in range(2))
        return [leftovers(device, Slot(Op.LOAD), each)[0] for each in immediates]

    table(other)
    assert ecc.assemble(source)(owner, 1) == SECRET
    assert table(owner) == [SECRET] * 2
    assert table(other) == [0] * 2


@pytest.mark.full
def test_the_inverter_is_wiped():
    """The model keeps nothing in its units between runs, so only the Verilog can show this."""
    with in_thread("rtl") as service:
        owner, other = service.connect(), service.connect()
        taken = partial(leftovers, slot=Slot(Op.TAKE), moduli=(Modulus(P, 32),))
        assert ecc.program(P)(lambda x: 1 / x)(owner, SECRET) == pow(SECRET, -1, P)
        assert taken(owner) != (0,)
        assert taken(other) == (0,)


def test_nothing_of_a_users_program_stays_once_it_has_gone():
    with in_thread() as service:
        device = service.connect()
        assert ecc.program(P)(lambda x: x * SECRET)(device, 1) == SECRET
        windows = bus_of(service.device)._engine.windows
        memories = registers.INSTRUCTIONS, registers.TABLE, registers.MODULI
        assert all(windows[each].any() for each in memories)
        device.close()
        service.raw()  # Its greeting is answered after that.
        assert not any(each.any() for each in windows.values())


def test_no_client_reaches_a_key_slot_and_a_removed_key_leaves_its_own():
    def slots(device, keys):
        bundles = Bundle((Slot(), Slot(Op.KEY)), delay=16), Bundle(control=Control.STOP)
        shape = RunShape(0, 1, secret=1, inputs=1, outputs=1, first_output=0, words=8, keys=keys)
        reader = Executable(CompiledProgram(shape, bundles, ()), 100, limit=5000)
        reader.keyed = False  # Its input is a slot's number, and not a key to load.
        return [supervisor_of(device).run(reader, n).values[0] for n in range(isa.KEY_SLOTS)]

    core = FAST
    with in_thread(core=core, keys={"key": ("P-256", 5**100)}) as service:
        client = service.connect(core=core)
        client.key("key").sign(b"a")
        assert not any(slots(client, keys=0))
        with pytest.raises(ecc.InvalidProgram):
            slots(client, keys=1)
        client.key("key").sign(b"a")
        with service.paused():
            assert any(slots(service.device, keys=1))
        client.keys.remove("key")
        assert not bus_of(service.device)._engine.windows[registers.KEYS].any()


def test_a_client_cannot_name_a_program_that_another_has_sent(service, client):
    assert ecc.assemble(PRODUCT)(client, 5, 7) == 13
    (digest,) = {each.own.digest for each in supervisor_of(client).connection.sent_programs}
    head = wire.RUN_HEAD.pack(digest, digest, 0, 1000, False, False, 8)
    reply = exchange(service.raw(), wire.frame(wire.RUN, head + bytes(8)))
    assert reply == (wire.UNKNOWN_PROGRAM, b"")


def test_own_keys_of_different_clients_share_a_block(service):
    devices = [service.connect() for _ in range(3)]
    keys = [device.private_key(TOY, d) for d, device in enumerate(devices, 2)]
    calls = [partial(key.exchange, toy_multiple(5)) for key in keys]
    expected = [bytes([toy_multiple(5 * d)[0]]) for d in (2, 3, 4)]
    # The first round tells them that they have company.
    assert service.in_one_round(*calls) == expected
    alone = devices[0].last_run
    assert service.in_one_round(*calls) == expected
    assert [device.last_run.shared_by for device in devices] == [3] * 3
    assert alone.shared_by == 1 and devices[0].last_run.cycles < alone.cycles


def test_a_named_keys_users_share_a_block_and_not_their_errors(service):
    devices = [service.connect() for _ in range(3)]
    peers = toy_multiple(2), b"\4\1\1", toy_multiple(3)
    calls = [partial(each.key("toy").exchange, p) for each, p in zip(devices, peers, strict=True)]
    first, bad, last = service.in_one_round(*calls)
    assert [first, last] == [bytes([toy_multiple(11 * k)[0]]) for k in (2, 3)]
    assert isinstance(bad, ecc.InvalidKey) and devices[0].last_run.shared_by == 3


@pytest.mark.parametrize("named", [False, True])
def test_a_long_batch_takes_many_turns_within_the_cycle_limit(monkeypatch, named):
    monkeypatch.setattr(services, "CYCLE_LIMIT", limit := 8000)
    costs, pack_account = [], wire.pack_account
    monkeypatch.setattr(
        wire,
        "pack_account",
        lambda tally, *flags: costs.append(tally.cycles) or pack_account(tally, *flags),
    )
    with in_thread(keys={"toy": (TOY, 11)}) as service:
        device, ks = service.connect(), [1 + index % 28 for index in range(100)]
        key = device.key("toy") if named else device.private_key(TOY, 11)
        found = key.exchange_many(map(toy_multiple, ks))
    assert found == [bytes([toy_multiple(11 * k)[0]]) for k in ks]
    assert max(costs) <= limit < sum(costs) == device.last_run.cycles


def test_users_programs_never_share_a_block(service):
    devices, program = [service.connect() for _ in range(2)], ecc.assemble(PRODUCT)
    for _ in range(2):
        calls = [partial(program, device, x, 7) for x, device in enumerate(devices)]
        assert service.in_one_round(*calls) == [1, 8]
    assert [device.last_run.shared_by for device in devices] == [1, 1]


def test_an_endless_or_senseless_program_spoils_only_its_own_turn(service):
    first, second, third = (service.connect() for _ in range(3))
    product = ecc.assemble(PRODUCT)
    senseless = replace(product._code, bundles=[Bundle((Slot(Op.INVERT), Slot()))])
    outcomes = service.in_one_round(
        partial(ecc.assemble(ENDLESS), first, 1, cycle_limit=5000),
        partial(replace(product, _code=senseless), second, 5, 7, cycle_limit=5000),
        partial(product, third, 5, 7),
    )
    assert [type(each) for each in outcomes] == [ecc.CycleLimitReached, ecc.HardwareError, int]
    assert outcomes[2] == 13


def test_a_client_with_many_requests_gets_one_turn_in_each_round(service):
    greedy, modest, request = service.raw(), service.raw(), wire.frame(wire.KEY, b'["toy"]')
    with service.paused():
        greedy.sendall(request * 50)
        modest.sendall(request)
        service.server.serve_round()
        assert greedy.recv(1 << 16) == modest.recv(1 << 16)
    assert [read_frame(greedy)[0] for _ in range(49)] == [wire.DONE] * 49


def test_clients_that_stall_die_or_never_read_hold_up_nobody(service, client):
    stalled, dead, deaf = service.raw(), service.raw(), service.raw()
    request = wire.frame(wire.KEY, b'["toy"]')
    stalled.sendall(request[:-2])
    dead.sendall(request * 3 + request[:3])
    dead.close()
    deaf.sendall(request * 3000)
    for k in range(1, 5):
        assert client.multiply(TOY, k, TOY.generator) == toy_multiple(k)
    assert exchange(stalled, request[-2:])[0] == wire.DONE
    assert {read_frame(deaf)[0] for _ in range(3000)} == {wire.DONE}


def test_a_request_past_the_limit_is_refused_before_it_has_been_sent(service):
    opened = service.raw()
    kind, body = exchange(opened, wire.HEAD.pack(wire.MOST_BYTES + 1, wire.RUN))
    assert kind == wire.CLOSING and b"at most 4,194,304 bytes" in body
    assert read_frame(opened) is None

"""Whatever bytes arrive, each side of each protocol gives an answer or one of its own errors."""

import json
import socket
import struct
import threading
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import pynq_driver as ecc
from hw.spec.cores import FAST
from pynq_driver.device.service import wire
from pynq_driver.device.service.programs import SentProgram, digest_of, pack_program, unpack_program
from pynq_driver.engine.compiler.program import Segment
from pynq_driver.server import agent
from tests.service.services import CYCLE_LIMIT, PATIENCE, TOY, exchange, read_frame
from tests.service.test_backend import toy_multiple

quick = settings(max_examples=100, suppress_health_check=list(HealthCheck))
scalars = st.one_of(
    *(
        st.none(),
        st.booleans(),
        st.integers(-2, 70),
        st.integers(),
        st.floats(),
        st.text(max_size=4),
    ),
    st.sampled_from(["toy", "sign", "sign_digest", "exchange", "multiply", "raw", "sha256", "17"]),
)
values = st.recursive(scalars, lambda each: st.lists(each, max_size=5), max_leaves=8)
CODE = ecc.assemble(
    ".modulus 23\n.input x\n.output y\n.table t = 3\nLOAD y, t\nMUL y, y, x\n"
)._code
PROGRAM = pack_program(SentProgram(CODE, 32, 100, False))


@st.composite
def damaged(draw, data):
    """The same bytes, with up to three stretches replaced."""
    for _ in range(draw(st.integers(0, 3))):
        at, new = draw(st.integers(0, len(data))), draw(st.binary(max_size=4))
        data = data[:at] + new + data[at + draw(st.sampled_from([len(new), 0, 5])) :]
    return data


@st.composite
def reworded(draw, value):
    """The same JSON, with one part of it replaced."""
    if not (isinstance(value, list) and value) or draw(st.integers(0, 9)) == 0:
        return draw(values)
    at = draw(st.integers(0, len(value) - 1))
    return [*value[:at], draw(reworded(value[at])), *value[at + 1 :]]


@st.composite
def programs(draw):
    description, instructions, *tables = wire.unpack_list(PROGRAM)
    if draw(st.booleans()):
        description = json.dumps(draw(reworded(json.loads(description)))).encode()
    else:
        instructions = draw(damaged(instructions))
    return wire.pack_list([description, instructions, *tables])


def run_request(program=PROGRAM, job=b"\5\0\0\0", limit=2000, block=False, wide=False):
    digests = digest_of(program), digest_of(program) if wide else wire.NO_DIGEST
    head = wire.RUN_HEAD.pack(*digests, 0, limit, block, False, len(job))
    return bytes([wire.RUN]) + head + job + wire.pack_list([program])


def use_request(description, items):
    return bytes([wire.USE]) + wire.pack_items(json.dumps(description).encode(), items)


MANAGING = [
    {"action": "list", "name": ""},
    {"action": "new", "name": "x", "curve": "none", "uses": None},
    {"action": "import", "name": "x", "pem": "", "uses": ["sign"]},
    {"action": "allow", "name": "toy", "kind": "user", "account": "7", "uses": None},
    {"action": "remove", "name": "x", "fingerprint": None},
]


def manage_request(fields, index, value):
    return bytes([wire.MANAGE]) + wire.pack_json(fields | {[*fields][index % len(fields)]: value})


def answer(opened, request):
    return exchange(opened, struct.pack(">I", len(request)) + request)


@pytest.fixture(scope="module")
def opened(service):
    return service.raw()


@pytest.fixture(scope="module")
def toy(service):
    return ["toy", digest_of(service.keys["toy"].public_key().to_der()).hex(), False, False]


@quick
@given(st.data())
def test_the_service_answers_every_request_and_goes_on(opened, toy, data):
    works = [["exchange", True, True], ["sign_digest", 2, None, "raw", None, False, False]]
    descriptions = st.sampled_from(works).flatmap(lambda work: reworded(toy + work))
    requests = st.one_of(
        st.binary(max_size=40),
        st.builds(bytes.__add__, st.sampled_from([bytes([k]) for k in range(13)]), st.binary()),
        damaged(run_request()),
        damaged(use_request(toy + works[0], [b"\4\4\7"] * 3)),
        st.builds(run_request, programs(), block=st.booleans(), wide=st.booleans()),
        programs().map(lambda each: bytes([wire.PIECES]) + wire.pack_list([bytes(4), each])),
        st.builds(use_request, descriptions, st.lists(st.binary(max_size=3), max_size=3)),
        st.builds(manage_request, st.sampled_from(MANAGING), st.integers(0, 4), values),
        values.map(lambda each: bytes([wire.KEY]) + json.dumps(each).encode()),
    )
    kind, body = answer(opened, data.draw(requests))
    assert kind in (wire.DONE, wire.FAILED, wire.UNKNOWN_PROGRAM) and b"unexpected" not in body
    assert answer(opened, run_request())[1][wire.ACCOUNT.size :] == struct.pack("<II", 0, 15)


@quick
@given(programs() | damaged(PROGRAM))
def test_a_program_is_refused_or_fits_the_core(packed):
    try:
        program = unpack_program(packed, FAST).program
    except ecc.InvalidArgument:
        return
    assert program.shape.fits(FAST) and program.shape.pack()
    assert len(program.encode(0, range(4), program.bases)) <= FAST.instructions


@pytest.mark.parametrize(
    "change",
    [
        {"bundles": CODE.bundles[:1] * (FAST.instructions + 1)},
        {"segments": (Segment([0] * FAST.table_entries, 1), *CODE.segments)},
        {"segments": (Segment([0], 33),) * len(CODE.segments)},
        {"segment_of": {-1: 0}},
        {"moduli": (replace(CODE.moduli[0], value=2**600 + 1),)},
        {"moduli": ()},
        {"shape": replace(CODE.shape, keys=1, secret=1)},
        *({"shape": replace(CODE.shape, **{name: 99})} for name in vars(CODE.shape)),
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_program_that_would_reach_beyond_its_place_is_refused(change):
    with pytest.raises(ecc.InvalidArgument):
        unpack_program(pack_program(SentProgram(replace(CODE, **change), 32, 0, False)), FAST)


def test_requests_past_a_limit_are_refused(opened, toy):
    digest = [*toy, "sign_digest", 2, None, "raw", None, False, False]
    assert answer(opened, use_request(digest, [b"ab"]))[0] == wire.DONE
    for request, cause in (
        (run_request(limit=CYCLE_LIMIT + 1), b"2,000,000 cycles"),
        (run_request(job=bytes(4 * 769), block=True), b"768 jobs"),
        (run_request(job=bytes(8)), b"takes 1 integers"),
        (run_request(wide=True), b"not public"),
        (use_request(digest, [b"ab"] * 769), b"more than 768"),
        (use_request(digest, [b"ab", b"a"] * 385), b"is the most"),
        (use_request(digest, [b"abc"] * 2), b"another length"),
        (use_request(digest, [b"a", b"bcd"]), b"another length"),
        (use_request(["toy", "00", *digest[2:]], [b"ab"]), b"another key named"),
        (use_request([*toy, "to_pem"], [b""]), b"no such work"),
    ):
        kind, body = answer(opened, request)
        assert kind == wire.FAILED and cause in body


def test_another_version_is_refused_by_name(service):
    opened = service.raw(greet=False)
    assert b"greeting" in answer(opened, run_request())[1]
    later = wire.frame(wire.HELLO, wire.GREETING.pack(wire.MAGIC, wire.VERSION + 1))
    assert b"version 3 of the protocol, and this client 4" in exchange(opened, later)[1]


@quick
@given(st.data())
def test_the_agent_signs_only_for_a_whole_request(service, data):
    with socket.socket(socket.AF_UNIX) as opened:
        opened.settimeout(PATIENCE)
        opened.connect(service.agent)
        kind, listed = answer(opened, bytes([agent.REQUEST_IDENTITIES]))
        assert (kind, listed[:4]) == (agent.IDENTITIES_ANSWER, b"\0\0\0\1")
        start = bytes([agent.SIGN_REQUEST]) + listed[4 : -len(b"\0\0\0\7gateway")] + b"\0\0\0\0"
        request = data.draw(st.binary(max_size=20) | damaged(start + bytes(4)))
        if request not in (start + bytes(4), bytes([agent.REQUEST_IDENTITIES])):
            whole = request[:-4] == start
            assert answer(opened, request)[0] == (agent.SIGN_RESPONSE if whole else agent.FAILURE)


@quick
@given(st.data())
def test_a_client_survives_any_reply(service, data):
    """A relay passes on the service's replies, and damages one."""
    victim, path = data.draw(st.integers(0, 3)), service.folder / "relay"
    edits = data.draw(st.lists(st.tuples(st.integers(0, 60), st.binary(max_size=2)), max_size=3))

    def relay():
        with listener.accept()[0] as near, socket.socket(socket.AF_UNIX) as far:
            listener.close()
            far.connect(service.path)
            for index in range(victim + 1):
                if (request := read_frame(near)) is None:
                    return
                kind, body = exchange(far, wire.frame(*request))
                for at, new in edits if index == victim else ():
                    body = body[:at] + new + body[at + 1 :]
                near.sendall(wire.frame(kind, body))

    path.unlink(missing_ok=True)
    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        (thread := threading.Thread(target=relay, daemon=True)).start()
        with pytest.raises(ecc.Error), ecc.connect("service", address=path) as device:
            device.key("toy").exchange(toy_multiple(2))
            for _ in range(2):
                device.add(TOY, toy_multiple(1), toy_multiple(2))
        thread.join()

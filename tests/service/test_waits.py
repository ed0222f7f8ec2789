"""No wait is endless, turns go to users, and whoever exhausts a resource pays for it."""

import errno
import os
import resource
import socket
import threading
from contextlib import closing

import pytest

import pynq_driver as ecc
from pynq_driver.device.service import link, wire
from pynq_driver.server import clients, heartbeat, key_work, loop
from pynq_driver.server.requests import Requests
from tests.inside import supervisor_of
from tests.service.services import HELLO, TOY, exchange, in_thread, read_frame, wait_until
from tests.service.test_backend import toy_multiple

KEYS = {"toy": (TOY, 11), "edwards": ("Ed25519", bytes(32))}
STATUS = wire.frame(wire.STATUS)


@pytest.fixture
def service():
    with in_thread("software", keys=KEYS) as started:
        yield started


def raw_for(service, user):
    """A connection that counts as another user's."""
    opened = service.raw(greet=False)
    greeting = wire.greeting({"on_behalf_of": [user, [], 1, "test"]})
    assert exchange(opened, greeting)[0] == wire.DONE
    return opened


def is_answered(opened):
    try:
        opened.setblocking(False)
        return bool(opened.recv(1, socket.MSG_PEEK))
    except BlockingIOError:
        return False
    finally:
        opened.setblocking(True)


def test_no_wait_for_a_stopped_service_is_endless(monkeypatch):
    with in_thread(keys=KEYS) as service:
        lenient, strict = service.connect("auto"), service.connect()
        own, named = lenient.private_key(TOY, 3), strict.key("edwards")
        with service.paused(), monkeypatch.context() as patch:
            patch.setattr(link, "SILENT_SECONDS", 0.1)
            with pytest.raises(ecc.HardwareError, match="no sign of life"):
                named.sign(bytes(wire.MOST_PAYLOAD))  # more than the socket takes
            with pytest.raises(ecc.BackendUnavailable, match="no sign of life"):
                service.connect()
            assert own.exchange(toy_multiple(2)) == bytes([toy_multiple(6)[0]])
            patch.setattr(link, "SILENT_SECONDS", 1e9)  # It is not waited for a second time.
            assert own.exchange(toy_multiple(3)) == bytes([toy_multiple(9)[0]])
            assert lenient.fallbacks == 2
        service.raw()  # Its greeting is answered after those that were given up.
        os.utime(service.path, ns=(1, 1))
        assert own.exchange(toy_multiple(2)) and lenient.last_run.backend == "service"


def test_a_client_waits_for_as_long_as_the_heartbeat_goes_on(service, monkeypatch):
    key, looks, enough = service.connect().key("toy"), [], threading.Event()

    def beating(self):
        looks.append(self)
        if len(looks) > 20:
            enough.set()
        return len(looks)

    monkeypatch.setattr(link, "_POLL_SECONDS", 0.001)
    monkeypatch.setattr(link, "SILENT_SECONDS", 0.003)
    monkeypatch.setattr(link.UnixLink, "_heartbeat", beating)
    key._runner.supervisor.connection.drop()
    service.server.call_soon(enough.wait)
    wait_until(lambda: not service.server._soon)
    try:
        assert key.exchange(toy_multiple(2)) == bytes([toy_multiple(22)[0]])
    finally:
        enough.set()


def test_the_heart_beats_during_honest_work_only(service, monkeypatch, caplog):
    beats, released = [], threading.Event()
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 1 / 256)
    monkeypatch.setattr(os, "utime", beats.append)
    with closing(heartbeat.Heartbeat(service.path)) as heart:
        wait_until(lambda: len(beats) > 2)  # while it starts
        service.server.call_soon(released.wait)
        try:
            wait_until(lambda: not service.server._soon)
            before = len(beats)
            heart.follow(service.server, longest_step=20 / 256)
            wait_until(lambda: "stuck" in caplog.text)
        finally:
            stuck = len(beats)
            released.set()
        assert stuck - before >= 20 and set(beats) == {service.path}
        wait_until(lambda: service.raw().close() or len(beats) > stuck + 1)


def test_a_turn_in_software_ends_when_its_time_is_up(service, monkeypatch):
    monkeypatch.setattr(key_work, "SOFTWARE_TURN_SECONDS", 0)
    key, ks = service.connect().key("toy"), range(1, 9)
    before = service.server.steps
    found = key.exchange_many(map(toy_multiple, ks))
    assert found == [bytes([toy_multiple(11 * k)[0]]) for k in ks]
    assert service.server.steps - before >= len(ks)


def test_so_does_one_that_falls_to_software_beside_a_core(monkeypatch):
    monkeypatch.setattr(key_work, "SOFTWARE_TURN_SECONDS", 0)
    with in_thread(keys=KEYS) as service:
        supervisor = supervisor_of(service.device)
        monkeypatch.setattr(supervisor.routes, "find", lambda *_: None)
        key, before = service.connect().key("toy"), service.server.steps
        key.exchange_many([TOY.generator] * 50)
        assert service.server.steps - before >= 50 - service.device.core.contexts


def test_turns_go_to_users_and_not_to_connections(service):
    listing = wire.frame(wire.MANAGE, wire.pack_json({"action": "list", "name": ""}))
    greedy, modest = [raw_for(service, 1) for _ in range(5)], raw_for(service, 2)
    with service.paused():
        for each in greedy:
            each.sendall(listing * 2)
        for rounds in range(1, 6):
            modest.sendall(listing)
            service.server.serve_round()
            assert is_answered(modest) and read_frame(modest)
            assert sum(map(is_answered, greedy)) == rounds


def test_small_requests_share_a_turn(service, monkeypatch):
    monkeypatch.setattr(loop, "_LEAST_SHARE", 1 / 4)
    crowd = [service.raw() for _ in range(6)]
    with service.paused():
        for each in crowd:
            each.sendall(STATUS)
        service.server.serve_round()
        assert sum(map(is_answered, crowd)) == 4


def test_stalled_clients_pay_for_the_memory_and_a_live_one_does_not(service, monkeypatch, caplog):
    monkeypatch.setattr(clients, "MOST_BUFFERED_BYTES", 1 << 20)
    request = wire.frame(wire.STATUS, bytes(100_000))
    modest, *stalled, live = [raw_for(service, 2), *(service.raw() for _ in range(10))]
    for each in (modest, *stalled, live):
        each.sendall(request[:-1])
        exchange(service.raw(), STATUS)
    kind, body = read_frame(stalled[0])
    assert kind == wire.CLOSING and b"this user holds the most" in body
    assert f"closed a connection of user {os.geteuid()}" in caplog.text
    for each in (modest, live):
        assert exchange(each, request[-1:])[0] == wire.DONE


def test_a_client_that_is_dropped_is_told_why(service, monkeypatch):
    key = service.connect().key("edwards")
    monkeypatch.setattr(Requests, "most_bytes", 1000)
    with pytest.raises(ecc.HardwareError, match=r"closed the connection: .* 1,000 bytes"):
        key.sign(bytes(wire.MOST_PAYLOAD))
    assert key.sign(b"a")


def test_a_user_has_only_so_many_connections(service, monkeypatch, caplog):
    monkeypatch.setattr(clients, "MOST_CONNECTIONS_OF_A_USER", 2)
    first, _ = service.raw(), service.raw()
    with pytest.raises(ecc.BackendUnavailable, match="2 connections of one user"):
        service.connect()
    assert "2 connections of one user" in caplog.text
    with service.paused():
        # The close comes too late for the round that accepts the newcomer.
        first.close()
        newcomer = service.raw(greet=False)
        service.server._accept(*next(iter(service.server._listeners.values())))
    assert exchange(newcomer, HELLO)[0] == wire.DONE


@pytest.mark.parametrize("scarce", ["connections", "descriptors"])
def test_a_full_service_makes_room_at_the_cost_of_the_greediest(service, monkeypatch, scarce):
    modest, *greedy = (raw_for(service, user) for user in (2, 1, 1, 1))
    if scarce == "connections":
        monkeypatch.setattr(clients, "MOST_CONNECTIONS", 4)
    else:
        monkeypatch.setattr(resource, "getrlimit", lambda _: (clients.SPARE_DESCRIPTORS + 4, 0))
    assert service.connect().service_status()["dropped_clients"] == 1
    assert read_frame(greedy[0])[0] == wire.CLOSING
    assert {exchange(each, STATUS)[0] for each in (modest, *greedy[1:])} == {wire.DONE}


def test_a_listener_that_cannot_accept_is_not_polled_meanwhile(service, monkeypatch, caplog):
    def exhausted(_):
        raise OSError(errno.ENFILE, os.strerror(errno.ENFILE))

    connected = service.raw()
    with service.paused(), monkeypatch.context() as patch:
        patch.setattr(socket.socket, "accept", exhausted)
        patch.setattr(service.server, "_call_what_is_due", lambda: None)
        waiting = service.raw(greet=False)
        service.server.serve_round()
        assert service.server._poll.poll(0) == [] and "cannot accept" in caplog.text
    assert exchange(connected, STATUS)[0] == exchange(waiting, HELLO)[0] == wire.DONE

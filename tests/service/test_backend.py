"""A client has the whole API of a device, and `auto` and `best` find the service."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import pynq_driver as ecc
from pynq_driver.device.service import address, wire
from pynq_driver.device.service.link import Link
from pynq_driver.server import jobs
from tests.inside import supervisor_of
from tests.references.affine import multiple
from tests.references.pyca import Twin
from tests.service.services import CYCLE_LIMIT, ROOT, TOY, in_thread

PRODUCT = ".modulus 23\n.input x, y\n.output z\nMUL z, x, y\nADD z, z, 1\n"
ENDLESS = ".input x\n.output x\nagain: JUMP again\n"


def toy_multiple(k):
    return multiple(TOY.p, TOY.a, k, TOY.generator)


def test_own_keys_agree_with_openssl_and_cost_what_they_do_on_a_device_of_ones_own(client, model):
    twin, peer = Twin("P-256", 5**100), Twin("P-256", 7**80)
    key, local = (device.private_key("P-256", 5**100) for device in (client, model))
    assert twin.accepts(key.sign(b"one"), b"one")
    # Signing would differ, as a client's own key gets no slot.
    for _ in range(2):
        assert key.exchange(peer.point) == local.exchange(peer.point) == twin.exchange(peer)
    run = client.last_run
    assert (run.bus_calls, run.seconds) == (model.last_run.bus_calls, model.last_run.seconds)
    assert (run.backend, run.served_from, run.cycles) == ("service", "model", model.last_run.cycles)
    messages = [b"a", b"b", b"c"]
    assert all(map(twin.accepts, key.sign_many(messages), messages))
    assert key.public_key().verify_many([twin.sign(b"a")] * 2, messages[:2]) == [True, False]
    assert (client.backend, client.service.backend, client.core) == ("service", "model", model.core)
    assert "instruction-level model" in client._repr_html_()


def test_a_batch_past_the_limits_of_a_request_goes_in_parts(service, monkeypatch):
    monkeypatch.setattr(wire, "MOST_ITEMS", 5)
    key = service.connect().private_key(TOY, 3)
    peers = [toy_multiple(k) for k in range(1, 13)]
    assert key.exchange_many(peers) == [bytes([toy_multiple(3 * k)[0]]) for k in range(1, 13)]


def test_threads_and_tasks_share_one_client(client):
    key, scalars = client.private_key(TOY, 3), range(1, 17)
    peers = list(map(toy_multiple, scalars))
    expected = [bytes([toy_multiple(3 * k)[0]]) for k in scalars]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(key.exchange, peers)) == expected

    async def gathered():
        return await asyncio.gather(*map(key.exchange_async, peers))

    assert asyncio.run(gathered()) == expected


@pytest.mark.parametrize("partition", ["scalar", "point", "field"])
def test_scalar_methods(client, partition):
    found = client.multiply(TOY, 13, TOY.generator, method="naf", partition=partition)
    assert found == toy_multiple(13) and client.last_run.cycles > 0


def test_a_program_in_many_pieces_keeps_its_registers(client, model):
    curve, k = ecc.get_curve("P-256"), 3**2000
    options = {"method": "binary-lr", "coordinates": "jacobian"}
    assert len(list(model.schedule(curve, k, **options).pieces([]))) > 1
    found = client.multiply(curve, k, curve.generator, **options)
    assert found == Twin("P-256", k % curve.order).point


def test_users_programs(client):
    @ecc.program(2**61 - 1)
    def quotient(x, y):
        return x / y

    assert quotient(client, 6, 3) == 2
    assert ecc.assemble(PRODUCT)(client, 5, 7) == 13
    with pytest.raises(ecc.DivisionByZero):
        quotient(client, 6, 0)
    with pytest.raises(ecc.CycleLimitReached, match="5,000 cycles"):
        ecc.assemble(ENDLESS)(client, 1, cycle_limit=5000)
    with pytest.raises(ecc.InvalidArgument, match=f"at most {CYCLE_LIMIT:,} cycles.*--cycle-limit"):
        ecc.assemble(ENDLESS)(client, 1, cycle_limit=CYCLE_LIMIT + 1)
    with pytest.raises(ecc.CycleLimitReached):
        ecc.assemble(PRODUCT)(client, 5, 7, cycle_limit=1)
    assert quotient.map(client, [(8, 2), (9, 3)]) == [4, 3]
    assert ecc.assemble(PRODUCT).map(client, [(x, 2) for x in range(5)]) == [1, 3, 5, 7, 9]


def test_a_program_that_the_service_has_forgotten_is_sent_again(client, monkeypatch):
    monkeypatch.setattr(jobs, "KEPT_PROGRAMS", 1)
    first, second = (ecc.assemble(f"{PRODUCT}ADD z, z, {n}\n") for n in (1, 2))
    assert [each(client, 2, 3) for each in (first, second, first, second)] == [8, 9, 8, 9]


def test_programs_that_come_with_a_refused_one_are_forgotten_too(service, client, monkeypatch):
    monkeypatch.setattr(jobs, "KEPT_PROGRAMS", 1)
    pack_list, kept = wire.pack_list, next(iter(service.server._listeners.values()))[1].args[0].jobs
    monkeypatch.setattr(wire, "pack_list", lambda programs: pack_list([*programs, b"no program"]))
    for n in (3, 4):
        with pytest.raises(ecc.InvalidArgument):
            ecc.assemble(f"{PRODUCT}ADD z, z, {n}\n")(client, 2, 3)
    assert len(kept._programs) == 1


def test_protections(service):
    key = service.connect(verify_results=True, blinding=True).private_key(TOY, 3)
    assert key.exchange(toy_multiple(4)) == bytes([toy_multiple(12)[0]])


def test_last_run_is_each_clients_own(service, client):
    client.add(TOY, toy_multiple(1), toy_multiple(2))
    before, other = client.last_run, service.connect()
    other.multiply(TOY, 5, TOY.generator)
    assert client.last_run is before and other.last_run.cycles != before.cycles


def test_ctrl_c_cannot_hand_one_calls_result_to_the_next(client, monkeypatch):
    def interrupted(self):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Link, "read_frame", interrupted)
        client.multiply(TOY, 5, TOY.generator)
    assert client.multiply(TOY, 6, TOY.generator) == toy_multiple(6)


def test_a_papers_core_keeps_its_refusal_and_its_own_multiplication():
    with in_thread(core="sm2") as service:
        with pytest.raises(ecc.InvalidArgument, match="timing depends on secrets"):
            service.connect().generate_key("SM2")
        key = service.connect(allow_variable_time=True).private_key("SM2", 77)
        curve = key.curve
        assert key.public_key().point == multiple(curve.p, curve.a, 77, curve.generator)


def test_a_service_in_software_has_keys_and_no_core():
    with in_thread("software", keys={"toy": (TOY, 11)}) as service:
        device = service.connect()
        assert (device.backend, device.core) == ("service", None)
        assert device.key("toy").exchange(toy_multiple(2)) == bytes([toy_multiple(22)[0]])
        assert device.last_run.backend == "software"
        assert device.multiply(TOY, 6, TOY.generator) == toy_multiple(6)
        with pytest.raises(ecc.InvalidArgument, match="need a core"):
            ecc.assemble(PRODUCT)(device, 5, 7)


@pytest.mark.parametrize("backend", ["auto", "best", "service"])
def test_the_service_comes_first(service, monkeypatch, backend):
    monkeypatch.setenv("PYNQ_ECC_SERVICE", service.path)
    with ecc.connect(backend) as device:
        assert device.backend == "service"
    with pytest.raises(ecc.HardwareError, match="closed"):
        device.multiply(TOY, 6, TOY.generator)
    monkeypatch.delenv("PYNQ_ECC_SERVICE")
    monkeypatch.setattr(address, "SYSTEM_SOCKET", service.path)
    with ecc.connect(backend) as device:
        assert device.service.address == service.path


def test_auto_goes_on_without_a_service_and_says_why_only_if_one_was_expected(
    service, monkeypatch, caplog
):
    missing = str(service.folder / "missing")
    monkeypatch.delenv("PYNQ_ECC_SERVICE")
    monkeypatch.setattr(address, "SYSTEM_SOCKET", missing)
    assert ecc.connect().backend == "software" and "service" not in caplog.text
    assert ecc.connect(address=missing + "2").backend == "software"
    assert "not using the service" in caplog.text
    with pytest.raises(ecc.BackendUnavailable, match=r"nothing listens there.*pynq-ecc serve"):
        ecc.connect("service")
    with pytest.raises(ecc.BackendUnavailable, match="only the service holds keys"):
        ecc.connect("software").key("gateway")


def test_windows_does_not_expect_the_systems_socket(monkeypatch):
    monkeypatch.setattr(address, "SYSTEM_SOCKET", "/no such folder/socket")
    monkeypatch.delenv("PYNQ_ECC_SERVICE")
    with monkeypatch.context() as patch:
        patch.setattr(address.os.path, "abspath", lambda path: "C:" + path.replace("/", "\\"))
        found = address.address_to_try()
    assert found is None


def test_a_process_without_a_service_loads_none_of_it():
    script = "import sys, pynq_driver; pynq_driver.connect(); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    loaded = {
        name for name in done.stdout.split() if name.startswith("pynq_driver.device.service.")
    }
    assert loaded == {"pynq_driver.device.service.address"}


def test_another_core_is_never_given_for_the_one_that_was_named(service, client):
    with pytest.raises(ecc.BackendUnavailable, match=r"of the fast core, and not .* of nist"):
        service.connect(core="nist")
    assert service.connect("auto", core="nist").backend == "software"
    with pytest.raises(ecc.InvalidArgument, match="shared"):
        client.swap_core("nist")
    with pytest.raises(ecc.InvalidArgument, match="activity=True"), client.activity():
        pass


@pytest.mark.parametrize(
    ("given", "found"),
    [("/a/b:7000", "/a/b:7000"), ("ssh://me@pynq:22", "ssh://me@pynq:22"), ("none", None)],
)
def test_addresses(given, found):
    assert address.chosen_address(given) == found


@pytest.mark.parametrize(
    "given", ["localhost:7000", "[::1]:7000", "7000", 7000, ("127.0.0.1", 7000), "", 1.5, True]
)
def test_a_port_is_refused_with_the_address_to_use(given):
    with pytest.raises(ecc.InvalidArgument, match="ssh://user@host"):
        address.chosen_address(given)


def test_the_services_protections_hold_for_every_client(service):
    def cycles(device):
        assert device.private_key(TOY, 3).exchange(toy_multiple(4)) == bytes([toy_multiple(12)[0]])
        return device.last_run.cycles

    with in_thread(keys={"toy": (TOY, 11)}, verify_results=True) as careful:
        early = service.connect()
        assert cycles(careful.connect()) == cycles(service.connect(verify_results=True))
        assert cycles(careful.connect()) > cycles(early)
        # As after a restart with the option.
        connection = supervisor_of(early).connection
        connection.drop()
        connection._link._path = careful.path
        with pytest.raises(ecc.HardwareError, match="verify_results, which this device lacks"):
            cycles(early)
        assert early.key("toy").exchange(toy_multiple(2)) == bytes([toy_multiple(22)[0]])

"""Many clients at once: a soak on the model, and real programs on `virtual`."""

import random
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPConnection
from pathlib import Path

import pytest
from nbformat.v4 import new_code_cell, new_notebook

import pynq_driver as ecc
from pynq_driver.device.service import wire
from scripts.notebook_outputs import execute, notebook_paths
from tests.references.openssl import openssl, openssl_key, openssl_public
from tests.service import soak_client
from tests.service.services import HELLO, PATIENCE, ROOT, in_process, wait_until
from tests.teach import test_notebooks as lessons

pytestmark = pytest.mark.full

CLIENTS, CALLS, VICTIMS = 30, 20_000, 8
GATEWAY = openssl_key()


def resident_kilobytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0])


def send_garbage(service, draw):
    with socket.socket(socket.AF_UNIX) as opened, suppress(OSError):
        opened.settimeout(PATIENCE)
        opened.connect(draw.choice([service.path, service.agent]))
        framed = wire.frame(draw.randrange(16), draw.randbytes(draw.randrange(300)))
        opened.sendall(draw.choice([b"", HELLO]) + draw.choice([framed, framed[:-1], framed[4:]]))
        opened.shutdown(socket.SHUT_WR)
        opened.recv(1)


def test_thirty_clients_get_their_own_results_among_dying_and_garbling_ones(record_property):
    small = ecc.connect("software").private_key(soak_client.CURVE, soak_client.NAMED_SCALAR)
    draw, memory = random.Random(0), []
    with in_process("model", {"small.pem": small.to_pem()}) as service, ExitStack() as started:

        def client(seed, calls):
            command = [sys.executable, "-m", soak_client.__name__, str(seed), str(calls)]
            process = subprocess.Popen(
                command,
                env=service.environment,
                cwd=ROOT,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
            started.enter_context(process)
            started.callback(process.kill)
            return process

        clients = [client(seed, -(-CALLS // CLIENTS)) for seed in range(CLIENTS)]
        victims = [client(CLIENTS + index, CALLS) for index in range(VICTIMS)]
        assert {each.stdout.readline() for each in clients + victims} == {b"started\n"}
        for each in clients + victims:
            each.stdin.close()
        for victim in victims:
            for _ in range(10):
                send_garbage(service, draw)
                memory.append(resident_kilobytes(service.process))
            victim.kill()
            assert victim.wait() == -signal.SIGKILL
        assert {each.poll() for each in clients} == {None}
        for _ in range(CALLS):
            if all(each.poll() is not None for each in clients):
                break
            send_garbage(service, draw)
            if clients[0].poll() is None:
                memory.append(resident_kilobytes(service.process))
        assert [each.wait() for each in clients] == [0] * CLIENTS
        assert service.process.poll() is None and "unexpected" not in service.log.read_text()
    half = len(memory) // 2
    record_property("kilobytes", memory[:: len(memory) // 8])
    assert max(memory[half:]) < max(memory[:half]) + 4096, memory[:: len(memory) // 8]


@pytest.fixture(scope="module")
def on_virtual():
    with in_process("virtual", {"gateway.pem": GATEWAY}) as service:
        yield service


APPLICATION = """
import os
import pynq_driver as ecc

device = ecc.connect()  # before the workers are forked
keys = {"/named": device.key("gateway"), "/own": device.load_key(open("keys/gateway.pem").read())}

def application(request, respond):
    signature = keys[request["PATH_INFO"]].sign(request["QUERY_STRING"].encode())
    run = device.last_run
    assert (run.backend, run.served_from) == ("service", "virtual") and run.cycles
    respond("200 OK", [("Worker", str(os.getpid()))])
    return [signature]
"""
CELL = """
import pathlib, time
import pynq_driver as ecc

device, folder = ecc.connect("best"), pathlib.Path({folder!r})
key = device.load_key((folder / "keys/gateway.pem").read_bytes())
(folder / "{name}.ready").touch()
for index in range(2000):
    message = f"{name}-{{index}}"
    (folder / f"{{message}}.signature").write_bytes(key.sign(message.encode()))
    assert device.last_run.served_from == "virtual" and device.last_run.cycles
    if (folder / "enough").exists():
        break
    time.sleep(0.5)
"""


def test_gunicorn_workers_and_two_kernels_sign_at_once(on_virtual):
    folder, workers = on_virtual.folder, set()
    (folder / "web.py").write_text(APPLICATION)

    def in_a_kernel(name):
        cell = new_code_cell(CELL.format(folder=str(folder), name=name))
        execute(new_notebook(cells=[cell]), on_virtual.environment)

    def request(index):
        connection = HTTPConnection(*listener.getsockname(), timeout=PATIENCE)
        connection.request("GET", f"/{('named', 'own')[index % 2]}?web-{index}")
        with connection.getresponse() as response:
            assert response.status == 200
            workers.add(response.headers["Worker"])
            (folder / f"web-{index}.signature").write_bytes(response.read())
        connection.close()

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(8) as threads:
        command = [sys.executable, "-m", "gunicorn", "--preload", "--workers=3", "--timeout=0"]
        gunicorn = subprocess.Popen(
            [*command, f"--bind=fd://{listener.fileno()}", "web:application"],
            cwd=folder,
            env=on_virtual.environment | {"HOME": str(folder), "XDG_RUNTIME_DIR": str(folder)},
            pass_fds=[listener.fileno()],
        )
        try:
            kernels = [threads.submit(in_a_kernel, name) for name in ("first", "second")]
            wait_until(lambda: len([*folder.glob("*.ready")]) == 2 or kernels[0].done())
            list(threads.map(request, range(36)))
            assert not any(kernel.done() for kernel in kernels)
        finally:
            (folder / "enough").touch()
            gunicorn.terminate()
            gunicorn.wait()
        for kernel in kernels:
            kernel.result()

    (folder / "public").write_bytes(openssl_public(GATEWAY))
    signatures = list(folder.glob("*.signature"))
    assert {each.stem.partition("-")[0] for each in signatures} == {"web", "first", "second"}
    assert len(workers) > 1
    for each in signatures:
        verify = "dgst", "-sha256", "-verify", folder / "public", "-signature", each
        openssl(*verify, input=each.stem.encode())


@pytest.mark.parametrize("path", notebook_paths(), ids=lambda path: path.stem)
def test_a_notebook_runs_through_the_service(on_virtual, path):
    notebook = lessons.run(path, solved=True, environment={"PYNQ_ECC_SERVICE": on_virtual.path})
    # Flipping bits needs a simulation of its own.
    can_share = lessons.asks_for_best(path) and path.stem != "12_faults"
    assert ("Device on service" in lessons.shown(notebook)) == can_share

"""The one place where tests look inside a device."""

import numpy as np

import pynq_driver as ecc
from hw.spec.cores import FAST
from pynq_driver.crypto.keys.bound import OperationCache
from pynq_driver.crypto.schemes.dsa import nonces
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.engine.backends.model import ModelBus
from pynq_driver.engine.supervisor import CoreDriver, Supervisor
from pynq_driver.engine.supervisor.jobs import pack_result, unpack_result, unpack_values


def supervisor_of(device):
    return device._supervisor


def driver_of(device):
    return supervisor_of(device).coprocessor


def bus_of(device):
    return driver_of(device).bus


def buffers_of(device):
    return driver_of(device).lease.buffers


def supervisor_on(bus, core, **options):
    return Supervisor(CoreDriver(bus, core), **options)


def auto_on_model(core=FAST, **options):
    """What `auto` gives on a board, with the model in the board's place."""
    return ecc.Device(supervisor_on(ModelBus(core), core, falls_back=True), **options)


def run_rows(supervisor, routine, jobs):
    """A block, from an array with a job in each row to one with a result in each row."""
    results = supervisor.run_block(routine, np.ascontiguousarray(jobs, np.uint32).tobytes())
    return np.frombuffer(results, np.uint32).reshape(len(jobs), -1)


def tamper(monkeypatch, device, change):
    """Have every result go through `change(routine, inputs, outcome, row)`, which gives an outcome.

    `row` is the job's place in its block, and None for a single job.
    """
    supervisor = supervisor_of(device)
    run_job, finish_block = supervisor.run_job, supervisor.finish_block

    def changed(routine, job, result, row):
        inputs, outcome = unpack_values(job, routine.words), unpack_result(result, routine.words)
        return pack_result(change(routine, inputs, outcome, row), routine.words)

    def changed_job(routine, job, tally):
        return changed(routine, job, run_job(routine, job, tally), None)

    def changed_block(block):
        jobs, results = (
            np.frombuffer(data, np.uint8).reshape(block.count, -1)
            for data in (block.jobs, finish_block(block))
        )
        pairs = enumerate(zip(jobs, results, strict=True))
        return b"".join(changed(block.work, bytes(j), bytes(r), row) for row, (j, r) in pairs)

    monkeypatch.setattr(supervisor, "run_job", changed_job)
    monkeypatch.setattr(supervisor, "finish_block", changed_block)


def fix_nonce(monkeypatch, k):
    """Have every signature of ECDSA or SM2 take this nonce."""
    for kind in (nonces.HedgedNonces, nonces.DeterministicNonces):

        def made(self, curve, *_):
            self.row = k.to_bytes(curve.order_bytes, "big")

        monkeypatch.setattr(kind, "__init__", made)
        monkeypatch.setattr(kind, "draw", lambda self, count, _z, _attempt=0: self.row * count)
    monkeypatch.setattr(Runner, "uses_slots", False)
    # Keys keep what they have prepared, and would keep the nonce with it.
    monkeypatch.setattr(
        OperationCache, "get", lambda self, make, *rest: self._make(None, make, rest)
    )

"""The simulator and the AXI logic, around a processor that only copies."""

import _thread
import functools
import os
import random
import threading

import numpy as np
import pytest

from hw.spec.cores import get_core
from hw.spec.registers import JOBS, SPAN
from hw.spec.transfer import (
    BURST_PLAN_CYCLES,
    BURST_WORDS,
    MEMORY_LATENCY,
    OPEN_BURSTS,
    transfer_cycles,
)
from overlay.errors import ToolError
from overlay.simulator import MemoryMode, Simulator, missing_tools
from overlay.verilog import module_name
from pynq_driver.engine.backends.rtl import RtlBus
from pynq_driver.errors import BackendUnavailable, HardwareError
from tests.axi import copier

pytestmark = pytest.mark.skipif(
    bool(missing_tools()) and os.environ.get("CI") != "true", reason="cannot build a simulator"
)

CORE = get_core("fast")


@functools.cache
def source():
    return copier.copier_verilog(module_name(CORE))


@pytest.fixture
def simulator():
    return Simulator(CORE, source=source())


@pytest.fixture
def bus():
    return RtlBus(CORE, source=source())


def random_words(count, seed=0):
    return np.random.default_rng(seed).integers(1, 1 << 32, count, np.uint32)


def start(simulator, address, words, store):
    simulator.write(copier.ADDRESS, [address, copier.ORDER.pack(words=words, store=store)])


def copy(simulator, address, words, store):
    start(simulator, address, words, store)
    simulator.run(100_000)
    assert simulator.irq


def test_writes_take_a_cycle_each_and_read_back(simulator):
    words = random_words(JOBS.words)
    simulator.write(JOBS.offset, words)
    assert simulator.cycle == JOBS.words + 2
    assert np.array_equal(simulator.read(JOBS.offset, JOBS.words), words)


@pytest.mark.parametrize("latency", [1, 2, 17, MEMORY_LATENCY, 47, 48, 300])
@pytest.mark.parametrize("store", [False, True])
def test_copies_are_exact_and_take_the_stated_cycles(latency, store):
    simulator = Simulator(CORE, latency, source=source())
    rng = random.Random(latency)
    base = simulator.allocate(3 * JOBS.words)
    memory = simulator.view(base, 3 * JOBS.words)
    cases = [(first, words) for first in (0, 1, 15, 1023) for words in (1, 2, 16, 17, 65, 1024)]
    cases += [(rng.randrange(2048), rng.randint(1, 1024)) for _ in range(20)]
    for seed, (first, words) in enumerate(cases):
        window, memory[:] = np.split(random_words(4 * JOBS.words, seed), [JOBS.words])
        simulator.write(JOBS.offset, window)
        expected = memory.copy()
        if store:
            expected[first : first + words] = window[:words]
        else:
            window[:words] = memory[first : first + words]

        address = base + 4 * first
        copy(simulator, address, words, store)
        cycles, error = simulator.read(copier.BUSY_CYCLES, 2)
        assert (cycles, error) == (transfer_cycles(address, words, store, latency), 0)
        assert np.array_equal(memory, expected)
        assert np.array_equal(simulator.read(JOBS.offset, JOBS.words), window)


def test_fetching_hides_the_default_latency():
    overhead = 2 + BURST_PLAN_CYCLES
    assert transfer_cycles(0, JOBS.words, False) == JOBS.words + MEMORY_LATENCY + overhead


@pytest.mark.parametrize("store", [False, True])
def test_addresses_outside_the_memory_are_errors(simulator, store):
    end = simulator.memory_base + simulator.memory.nbytes
    for address, error in [(0, 1), (simulator.memory_base - 4, 1), (end - 4, 1), (end - 8, 0)]:
        copy(simulator, address, 2, store)
        assert simulator.read(copier.ERROR, 1) == error


def test_a_failing_memory_stores_nothing_and_ends_the_copy_early(simulator):
    simulator.write(JOBS.offset, random_words(JOBS.words))
    simulator.set_memory_mode(MemoryMode.FAILING)
    copy(simulator, simulator.memory_base, JOBS.words, store=True)
    cycles, error = simulator.read(copier.BUSY_CYCLES, 2)
    assert error
    assert cycles <= transfer_cycles(0, OPEN_BURSTS * BURST_WORDS, store=True)
    assert not simulator.memory[: JOBS.words].any()


def test_a_stalled_memory_holds_a_copy_until_it_works_again(simulator):
    words = random_words(100)
    simulator.write(JOBS.offset, words)
    simulator.set_memory_mode(MemoryMode.STALLED)
    start(simulator, simulator.memory_base, words.size, store=True)
    assert simulator.run(10_000) == 10_000
    simulator.set_memory_mode(MemoryMode.WORKING)
    assert simulator.run(10_000) < 1000
    assert simulator.run(10_000) == 0
    assert np.array_equal(simulator.memory[: words.size], words)


def test_the_snapshot_shows_state_and_the_axi_logic_keeps_none(simulator):
    secret = random_words(40)
    simulator.write(JOBS.offset, secret)
    assert secret.tobytes() in simulator.snapshot()

    simulator.read(JOBS.offset, secret.size)
    copy(simulator, simulator.memory_base, secret.size, store=True)
    copy(simulator, simulator.memory_base, secret.size, store=False)
    simulator.write(JOBS.offset, np.zeros_like(secret))
    simulator.run(2)
    state = simulator.snapshot()
    assert not [word for word in secret if word.tobytes() in state]


@pytest.mark.parametrize("access", [lambda s: s.read(copier.DEAF, 1), lambda s: s.write(20, [0])])
def test_an_unanswered_access_raises(simulator, access):
    with pytest.raises(ToolError, match="at 0x14 unanswered"):
        access(simulator)
    with pytest.raises(ToolError, match="at 0x14 unanswered"):
        simulator.read(0, 1)


@pytest.mark.parametrize(("offset", "count"), [(-4, 1), (2, 1), (SPAN, 1), (SPAN - 4, 2)])
def test_offsets_outside_the_map_are_refused(simulator, offset, count):
    with pytest.raises(ValueError, match="does not hold"):
        simulator.read(offset, count)


def test_ctrl_c_ends_a_run_and_leaves_the_simulator_usable(simulator):
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, _thread.interrupt_main).start()
        simulator.run(1 << 60)
    simulator.write(JOBS.offset, [7])
    assert simulator.read(JOBS.offset, 1) == 7


def test_instances_are_independent():
    simulators = [Simulator(CORE, source=source()) for _ in range(3)]
    for number, simulator in enumerate(simulators):
        simulator.write(JOBS.offset, [number])
    for number in (2, 0, 1):
        assert simulators[number].read(JOBS.offset, 1) == number
        simulators[number].close()


def test_pages_are_aligned_disjoint_and_reused(simulator):
    first, second, third = (simulator.allocate(words) for words in (1, 1025, 1024))
    assert (first % 4096, second - first, third - second) == (0, 4096, 8192)
    simulator.free(second)
    with pytest.raises(ValueError, match="nothing is allocated"):
        simulator.free(second)
    assert simulator.allocate(2049) > third
    assert simulator.allocate(2048) == second


def test_a_bus_buffer_is_the_memory_that_the_master_sees(bus):
    bus.allocate(1)
    buffer = bus.allocate(5)
    buffer.array[:] = random_words(5)
    start(bus, buffer.address, 5, store=False)
    bus.pause(1000)
    assert np.array_equal(bus.read(JOBS.offset, 5), buffer.array)
    buffer.free()
    buffer.free()
    assert bus.allocate(5).address == buffer.address


def test_a_pause_counts_from_the_last_access(bus):
    bus.read(0, 1)
    accessed = bus.simulator.cycle
    for cycles in (100, 30, 150):
        bus.pause(cycles)
    assert bus.simulator.cycle == accessed + 150


def test_the_bus_raises_the_drivers_errors(bus, monkeypatch, tmp_path):
    with pytest.raises(HardwareError, match="no room"):
        bus.allocate(1 << 30)
    with pytest.raises(HardwareError, match="unanswered"):
        bus.read(copier.DEAF, 1)
    monkeypatch.setenv("PYNQ_ECC_CACHE", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BackendUnavailable, match=r"needs Verilator 5 or later and a C\+\+"):
        RtlBus(CORE, source=source())

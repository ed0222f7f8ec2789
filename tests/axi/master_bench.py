"""The master alone, between a job engine played from Python and cocotbext-axi's slave."""

import itertools
import random

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge

from hw.spec.registers import JOBS
from hw.spec.transfer import OPEN_BURSTS
from tests.axi.bench import ROUNDS, Memory, random_words, stall_at_random, start

both_ways = cocotb.parametrize(store=[False, True])
test = cocotb.test(timeout_time=2 * ROUNDS, timeout_unit="ms")
MARGIN = 20  # words on either side of a copy, which it must leave alone


async def set_up(dut):
    dut.transfer__start.value = dut.transfer__abort.value = dut.transfer__to_store.value = 0
    await start(dut, dut.clk, dut.rst, 1)
    return Memory(dut, "axi_", dut.clk)


def random_place():
    """An address and a length that often straddle a 4 KB boundary."""
    words = random.choice([1, 2, 15, 16, 17, 33, random.randint(1, 130)])
    return 4096 * random.randrange(1, 1 << 20) - 4 * random.randint(0, words + 16), words


async def copy(dut, memory, address, words, store, *, abort_at=None, failing=None):
    """Run one transfer, check all that must hold of any, and return how many words it moved."""
    memory.words, memory.bursts, memory.beats = {}, [], 0
    memory.fill(address - 4 * MARGIN, random_words(words + 2 * MARGIN))
    memory.words.pop(failing, None)
    before, window, fetched = dict(memory.words), random_words(JOBS.words), []

    dut.transfer__address.value, dut.transfer__words.value = address, words
    dut.transfer__store.value = store
    stopped = failed = offering = False
    for cycle in itertools.count():
        dut.transfer__start.value = cycle == 0
        dut.transfer__abort.value = cycle == abort_at
        await RisingEdge(dut.clk)
        dut.transfer__to_store.value = window[int(dut.transfer__index.value)]
        dut.transfer__address.value = random.getrandbits(32)  # only `start` may sample it
        if cycle and not dut.transfer__busy.value:
            break
        if dut.transfer__fetched_valid.value:
            fetched.append((int(dut.transfer__index.value), int(dut.transfer__fetched.value)))

        valid = dut.axi__awvalid.value or dut.axi__arvalid.value
        assert not (stopped and valid and not offering), "a burst opened after the stop"
        assert memory.open_bursts <= OPEN_BURSTS
        offering = valid and not (dut.axi__awready if store else dut.axi__arready).value
        failed |= bool(dut.axi__bvalid.value and int(dut.axi__bresp.value))
        failed |= bool(dut.axi__rvalid.value and int(dut.axi__rresp.value))
        stopped |= failed or cycle == abort_at
    dut.transfer__abort.value = 0

    moved = [each for burst in memory.bursts for each in burst]
    assert moved == list(range(address, address + 4 * words, 4))[: len(moved)]
    assert (memory.open_bursts, memory.beats) == (0, len(moved))
    assert stopped or len(moved) == words
    if store:
        stored = dict(zip(moved, window, strict=False))
        assert memory.words == {each: stored.get(each, word) for each, word in before.items()}
        assert not fetched
    else:
        assert memory.words == before
        assert fetched == list(enumerate(before.get(each, 0) for each in moved))

    for _ in range(3):
        assert bool(dut.transfer__error.value) == (failing in moved)
        assert not (dut.axi__awvalid.value or dut.axi__wvalid.value or dut.axi__arvalid.value)
        await RisingEdge(dut.clk)
    return len(moved)


@test
@both_ways
async def copies_are_exact_under_stalls(dut, store):
    memory = await set_up(dut)
    places = [(0x1000 - 4 * 7, JOBS.words), (0x2000, JOBS.words), ((1 << 32) - 4 * 20, 20)]
    for address, words in places + [random_place() for _ in range(40 * ROUNDS)]:
        stall_at_random(memory.port)
        assert await copy(dut, memory, address, words, store) == words


@test
@both_ways
async def an_error_response_ends_the_copy(dut, store):
    memory = await set_up(dut)
    for _ in range(25 * ROUNDS):
        stall_at_random(memory.port)
        address, words = random_place()
        failing = address + 4 * random.choice([0, words - 1, random.randrange(words)])
        await copy(dut, memory, address, words, store, failing=failing)
    assert await copy(dut, memory, 0x1000, JOBS.words, store, failing=0x1000) < JOBS.words
    assert await copy(dut, memory, 0x1000, 40, store) == 40


@test
@both_ways
async def an_abort_in_any_cycle_finishes_open_bursts(dut, store):
    memory = await set_up(dut)
    for abort_at in list(range(40)) * ROUNDS:
        stall_at_random(memory.port)
        address, _ = random_place()
        assert await copy(dut, memory, address, 300, store, abort_at=abort_at) < 300
    assert await copy(dut, memory, 0x1000, 40, store) == 40


@test
@both_ways
async def a_copy_of_nothing_touches_nothing(dut, store):
    memory = await set_up(dut)
    for address in (0x1000, 0x1004):
        assert await copy(dut, memory, address, 0, store) == 0


@test
async def words_do_not_wait_for_their_address_to_be_taken(dut):
    """AXI lets a slave hold AWREADY low until it sees WVALID."""
    memory = await set_up(dut)
    memory.port.write_if.aw_channel.pause = True
    await ClockCycles(dut.clk, 2)
    copying = cocotb.start_soon(copy(dut, memory, 0x1038, 40, store=True))
    await RisingEdge(dut.axi__wvalid)
    await ClockCycles(dut.clk, 30)
    memory.port.write_if.aw_channel.pause = False
    assert await copying == 40

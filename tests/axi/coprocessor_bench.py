"""The whole module, with cocotbext-axi on both ports and the real driver above them."""

import random
import zlib

import cocotb
import numpy as np
from cocotb.task import bridge, resume
from cocotb.triggers import ClockCycles, First, RisingEdge

from hw.spec import registers
from hw.spec.cores import get_core
from hw.spec.registers import Command, Register, Status
from pynq_driver.crypto.curves import get_curve
from pynq_driver.engine.backends.bus import Buffer, Bus
from pynq_driver.engine.backends.words import from_words, to_words
from pynq_driver.engine.compiler.language import Field, repeat, trace
from tests.axi.bench import ROUNDS, Host, Memory, random_words, stall_at_random, start
from tests.inside import run_rows, supervisor_on

test = cocotb.test(timeout_time=ROUNDS, timeout_unit="ms")

CORE = get_core("fast")
P = get_curve("P-256").p
WINDOWS = [each for each in vars(registers).values() if isinstance(each, registers.Window)]
JOBS = CORE.contexts + 1  # a full group and a part of one


def multiply_add(x, y):
    return [(Field(P)(x) * Field(P)(y) + Field(P)(x)).residue()]


def linger(x, y):
    return repeat(1000, lambda x, y: (x, y), x, y)


PUBLIC, SECRET, SLOW = (
    trace(formula, name=formula.__name__, inputs=2, bits=256, secret=secret)
    for formula, secret in [(multiply_add, False), (multiply_add, True), (linger, True)]
)


class BenchBuffer(Buffer):
    """Starts just below a 4 KB boundary. Only what was flushed exists in the memory."""

    def __init__(self, memory, page, words):
        self._memory = memory
        self.address = 4096 * page - 4 * random.randint(1, 30)
        self.array = np.zeros(words, np.uint32)

    def flush(self):
        self._memory.fill(self.address, self.array.tolist())

    def invalidate(self):
        self.array[:] = self._memory.dump(self.address, self.array.size)

    def free(self):
        assert self._memory.open_bursts == 0


class Bench(Bus):
    """The driver runs in a thread of its own, and the simulation stands still meanwhile."""

    name = "cocotb"

    def __init__(self, dut):
        self.dut = dut
        self.host, self.memory = Host(dut, "s_axi", dut.aclk), Memory(dut, "m_axi", dut.aclk)
        self.buffers = []
        stall_at_random(self.memory.port)

    @resume
    async def read(self, offset, count):
        return np.array(await self.host.read(offset, count), np.uint32)

    @resume
    async def write(self, offset, words):
        await self.host.write(offset, words)

    @resume
    async def pause(self, cycles):
        await First(ClockCycles(self.dut.aclk, cycles), RisingEdge(self.dut.irq))

    def allocate(self, words):
        self.buffers.append(BenchBuffer(self.memory, 0x10000 + 0x100 * len(self.buffers), words))
        return self.buffers[-1]

    def close(self):
        pass

    async def open(self):
        self.driver = await bridge(supervisor_on)(self, CORE)

    @bridge
    def run_block(self, routine, pairs):
        with self.driver.call():
            results = run_rows(self.driver, routine, as_block(pairs))
        return results

    async def check_block(self, routine):
        pairs = random_pairs()
        check_results(await self.run_block(routine, pairs), pairs)

    async def command(self, command, jobs=0):
        await self.host.write(
            Register.COMMAND, [registers.COMMAND.pack(command=command, jobs=jobs)]
        )

    async def start_block(self, pairs, failing=None):
        """Run the driver's last routine again, without the driver."""
        self.memory.fill(self.buffers[0].address, as_block(pairs).ravel().tolist())
        self.memory.words.pop(failing, None)
        await self.host.write(Register.JOBS_CRC, [zlib.crc32(as_block(pairs))])
        await self.command(Command.RUN_BLOCK, len(pairs))

    async def status(self):
        return Status(*await self.host.read(Register.STATUS))

    async def until_idle(self):
        while await self.status() & Status.BUSY:
            await ClockCycles(self.dut.aclk, 20)
        assert self.memory.open_bursts == 0

    async def hold_after_a_beat(self, channel):
        await self.until(lambda: channel.valid.value and channel.ready.value)
        hold(channel)

    async def until(self, condition):
        while not condition():
            await RisingEdge(self.dut.aclk)

    async def touch_every_region(self, *, busy):
        """Both ends of each window and the gap after it. `Host` checks the answers."""
        edges = {each.offset + step for each in WINDOWS for step in (0, 4 * each.words)}
        offsets = sorted({(edge - step) % registers.SPAN for edge in edges for step in (0, 4)})
        if busy:
            offsets += [Register.SOURCE, Register.TARGET, Register.PROGRAM, Register.SHAPE]
        for offset in offsets:
            [word] = await self.host.read(offset)
            assert not (busy and word and offset not in registers.CONTROL)
        for offset in offsets:
            await self.host.write(offset, random_words(1))
        await self.host.write_bytes(Register.COMMAND, bytes([Command.RESET]))
        assert await self.host.read(Register.MAGIC) == [registers.MAGIC]
        status = await self.status()
        assert status & Status.REFUSED
        assert bool(status & Status.BUSY) == busy
        await self.command(Command.CLEAR)


def hold(channel):
    channel.clear_pause_generator()
    channel.pause = True


def random_pairs():
    return [(random.randrange(P), random.randrange(P)) for _ in range(JOBS)]


def as_block(pairs):
    return np.array([to_words(pair, PUBLIC.words).ravel() for pair in pairs])


def check_results(results, pairs):
    assert not results[:, 0].any()
    found = [value for row in results for value in from_words(row[1:], PUBLIC.words)]
    assert found == [(x * y + x) % P for x, y in pairs]


async def set_up(dut):
    for signal in ("awvalid", "wvalid", "arvalid"):
        getattr(dut, f"s_axi_{signal}").value = 0
    await start(dut, dut.aclk, dut.aresetn, 0)
    return Bench(dut)


@test
async def blocks_are_right_and_a_memory_error_is_survived(dut):
    bench = await set_up(dut)
    await bench.open()
    for _ in range(3 * ROUNDS):
        stall_at_random(bench.host.port)
        stall_at_random(bench.memory.port)
        await bench.check_block(PUBLIC)

    for buffer in bench.buffers:
        await bench.command(Command.CLEAR)
        failing = buffer.address + 4 * random.randrange(30)
        await bench.start_block(random_pairs(), failing)
        await bench.until_idle()
        assert await bench.status() == Status.DONE | Status.MEMORY_ERROR
        bench.memory.words[failing] = 0
    await bench.command(Command.CLEAR)
    await bench.check_block(SECRET)


@test
async def a_reset_in_mid_burst_lets_the_burst_finish(dut):
    bench = await set_up(dut)
    stall_at_random(bench.host.port)
    await bench.open()
    await bench.check_block(PUBLIC)
    memory = bench.memory
    for channel in (memory.port.read_if.r_channel, memory.port.write_if.w_channel):
        holding = cocotb.start_soon(bench.hold_after_a_beat(channel))
        await bench.start_block(random_pairs())
        await holding
        await bench.command(Command.RESET)
        await bench.touch_every_region(busy=True)
        bursts = len(memory.bursts)
        assert memory.open_bursts > 0
        channel.pause = False
        await bench.until_idle()
        assert len(memory.bursts) == bursts
        assert memory.beats == sum(map(len, memory.bursts))
    await bench.check_block(PUBLIC)


@test
async def every_region_answers_in_every_state(dut):
    """The host does not stall here, so that it gets round the map before a wipe is over."""
    bench = await set_up(dut)
    await bench.touch_every_region(busy=False)  # held up by the wipe that follows a reset
    await bench.open()
    await bench.run_block(SLOW, random_pairs()[:1])

    memory, [pair, *_] = bench.memory, random_pairs()
    fetches, responses = memory.port.read_if.r_channel, memory.port.write_if.b_channel
    hold(fetches)
    hold(responses)
    await bench.start_block([pair])
    await bench.touch_every_region(busy=True)  # fetching
    fetches.pause = False
    await bench.until(lambda: memory.open_bursts == 0)
    await bench.touch_every_region(busy=True)  # running
    assert memory.open_bursts == 0
    await bench.until(lambda: memory.open_bursts)
    await bench.touch_every_region(busy=True)  # storing
    responses.pause = False
    await bench.until(lambda: memory.open_bursts == 0)
    await bench.touch_every_region(busy=True)  # wiping
    await bench.until_idle()
    expected = [0, *as_block([pair])[0]]
    assert memory.dump(bench.buffers[1].address, len(expected)) == expected

    assert await bench.status() & Status.SECRET
    await bench.touch_every_region(busy=False)

"""The slave alone, between cocotbext-axi's master and a processor played from Python."""

import itertools
import random

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge

from hw.spec.registers import SPAN
from tests.axi.bench import ROUNDS, Host, check_steady, random_words, stall_at_random, start

test = cocotb.test(timeout_time=ROUNDS, timeout_unit="ms")


class Processor:
    """A plain memory behind `Access`, which holds the slave to that signature's rules."""

    def __init__(self, dut):
        self.words = {}
        self.log = []  # (cycle, kind, byte offset) of each access
        self.busy_share = 0
        request = [dut.access__write, dut.access__whole, dut.access__address]
        request.append(dut.access__write_data)
        cocotb.start_soon(check_steady(dut.clk, dut.access__valid, dut.access__ready, request))
        cocotb.start_soon(self._serve(dut, request))

    async def _serve(self, dut, request):
        answer = None
        for cycle in itertools.count():
            answering = answer is not None and random.random() >= self.busy_share
            dut.access__ready.value = random.random() >= self.busy_share
            dut.access__read_valid.value = answering
            dut.access__read_data.value = answer if answering else 0
            await RisingEdge(dut.clk)
            assert answer is None or not dut.access__valid.value, "a request during a read"
            if answering:
                answer = None
            if dut.access__valid.value and dut.access__ready.value:
                write, whole, address, word = (int(signal.value) for signal in request)
                kind = "read" if not write else "write" if whole else "partial"
                self.log.append((cycle, kind, 4 * address))
                if kind == "read":
                    answer = self.words.get(4 * address, 0)
                elif kind == "write":
                    self.words[4 * address] = word


async def set_up(dut):
    await start(dut, dut.clk, dut.rst, 1)
    return Host(dut, "axi_", dut.clk), Processor(dut)


@test
async def each_access_happens_once_under_stalls(dut):
    host, processor = await set_up(dut)
    made = []

    async def work(region):
        for _ in range(3):
            words = random_words(random.choice([1, 1, 2, 5, 20]))
            offset = region + 4 * random.randrange(SPAN // 16 - len(words))
            offsets = range(offset, offset + 4 * len(words), 4)
            await host.write(offset, words)
            assert [processor.words.get(each) for each in offsets] == words, "answered too early"
            assert await host.read(offset, len(words)) == words
            made.extend(itertools.product(["write", "read"], offsets))

    for _ in range(25 * ROUNDS):
        stall_at_random(host.port)
        processor.busy_share = random.choice([0, 0, 0.3, 0.8])
        for task in [cocotb.start_soon(work(region)) for region in range(0, SPAN, SPAN // 4)]:
            await task
    assert sorted(made) == sorted(entry[1:] for entry in processor.log)


@test
async def either_half_of_a_write_may_wait_without_blocking_reads(dut):
    host, processor = await set_up(dut)
    for late in (host.port.write_if.aw_channel, host.port.write_if.w_channel):
        [before], words = await host.read(SPAN - 8), random_words(2)
        late.pause = True
        writing = cocotb.start_soon(host.write(SPAN - 8, words))
        await ClockCycles(dut.clk, 20)
        assert await host.read(SPAN - 8) == [before]
        late.pause = False
        await writing
        assert await host.read(SPAN - 8, 2) == words
    assert len(processor.words) == 2


@test
async def answers_that_the_host_is_slow_to_take_are_all_kept(dut):
    host, _ = await set_up(dut)
    words = random_words(10)
    for channel, access, expected in [
        (host.port.write_if.b_channel, host.write(0, words), None),
        (host.port.read_if.r_channel, host.read(0, 10), words),
    ]:
        channel.pause = True
        await ClockCycles(dut.clk, 2)
        task = cocotb.start_soon(access)
        await ClockCycles(dut.clk, 100)
        assert dut.axi__bvalid.value or dut.axi__rvalid.value, "valid must not wait for ready"
        channel.pause = False
        assert await task == expected


@test
async def writes_with_missing_strobes_are_marked(dut):
    host, processor = await set_up(dut)
    for first, end in itertools.combinations(range(5), 2):
        await host.write_bytes(0x40 + first, bytes(end - first))
        assert processor.log[-1][1:] == ("write" if end - first == 4 else "partial", 0x40)


@test
async def writes_go_at_one_a_cycle(dut):
    host, processor = await set_up(dut)
    await host.write(0, random_words(200))
    assert processor.log[-1][0] - processor.log[0][0] == 199


@test
async def neither_reads_nor_writes_starve(dut):
    host, processor = await set_up(dut)
    writing = cocotb.start_soon(host.write(0, random_words(100)))
    await host.read(0x1000, 100)
    await writing
    kinds = [kind for _, kind, _ in processor.log]
    *contested, _ = (len(list(run)) for _, run in itertools.groupby(kinds))
    assert len(contested) >= 100
    assert max(contested) <= 2

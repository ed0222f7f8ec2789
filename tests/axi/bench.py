"""What the cocotb benches share. They run inside Icarus, started by test_protocol.py."""

import itertools
import logging
import os
import random

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiBurstType, AxiBus, AxiLiteBus, AxiLiteMaster, AxiResp, AxiSlave

ROUNDS = int(os.environ["BENCH_ROUNDS"])
"""Scales the random tests. cocotb seeds `random`."""

_BURST = ["id", "addr", "len", "size", "burst", "cache", "prot"]
_PAYLOADS = {"aw": _BURST, "ar": _BURST, "w": ["data", "strb", "last"]}
_LITE_PAYLOADS = {"b": ["resp"], "r": ["data", "resp"]}


async def start(dut, clock, reset, active):
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
    reset.value = active
    Clock(clock, 10, "ns").start(start_high=False)
    await ClockCycles(clock, 3)
    reset.value = 1 - active


def random_words(count):
    return [random.getrandbits(32) for _ in range(count)]


def _pauses(share):
    while True:
        yield from itertools.repeat(random.random() < share, random.choice([1, 1, 1, 2, 3, 12]))


def stall_at_random(port):
    """Give each of the five channels its own share of stalled cycles."""
    for channel in _channels(port):
        channel.set_pause_generator(_pauses(random.choice([0, 0.1, 0.4, 0.7])))


def _channels(port):
    write, read = port.write_if, port.read_if
    return [write.aw_channel, write.w_channel, write.b_channel, read.ar_channel, read.r_channel]


async def check_steady(clock, valid, ready, payload):
    """What is offered stays, unchanged and free of X, until it is taken."""
    waiting = None
    while True:
        await RisingEdge(clock)
        offered = [int(signal.value) for signal in payload] if int(valid.value) else None
        assert waiting is None or offered == waiting, f"{valid._name} did not hold still"
        waiting = offered if offered and not int(ready.value) else None


def _check_channels(dut, prefix, clock, payloads):
    for channel, fields in payloads.items():
        valid, ready, *payload = (
            getattr(dut, f"{prefix}_{channel}{name}") for name in ["valid", "ready", *fields]
        )
        cocotb.start_soon(check_steady(clock, valid, ready, payload))


class Host:
    """cocotbext-axi's master on our slave, in words. Any answer but OKAY fails the test."""

    def __init__(self, dut, prefix, clock):
        self.port = AxiLiteMaster(AxiLiteBus.from_prefix(dut, prefix), clock)
        _check_channels(dut, prefix, clock, _LITE_PAYLOADS)

    async def read(self, offset, count=1):
        answer = await self.port.read(offset, 4 * count)
        assert answer.resp == AxiResp.OKAY
        return np.frombuffer(answer.data, "<u4").tolist()

    async def write(self, offset, words):
        await self.write_bytes(offset, np.array(words, "<u4").tobytes())

    async def write_bytes(self, offset, data):
        assert (await self.port.write(offset, data)).resp == AxiResp.OKAY


class Memory:
    """cocotbext-axi's slave on our master. Addresses that `words` lacks answer with SLVERR.

    That slave checks 4 KB boundaries and WLAST. AXI3's limit is checked here.
    """

    def __init__(self, dut, prefix, clock):
        self.words = {}
        self.bursts = []  # the addresses of each burst so far
        self.beats = 0
        self.open_bursts = 0
        self._bus = AxiBus.from_prefix(dut, prefix)
        self.port = AxiSlave(self._bus, clock, target=self)
        # Deep enough that the master's own limit on open bursts is the one that binds.
        for channel in _channels(self.port):
            channel.queue_occupancy_limit = 8
        _check_channels(dut, prefix, clock, _PAYLOADS)
        cocotb.start_soon(self._follow_bursts(clock))

    def fill(self, address, words):
        self.words.update(zip(itertools.count(address, 4), words, strict=False))

    def dump(self, address, count):
        return [self.words[address + 4 * index] for index in range(count)]

    async def read(self, address, length):
        self.beats += 1
        return self.words[address].to_bytes(length, "little")

    async def write(self, address, data):
        self.beats += 1
        if address not in self.words:
            raise KeyError(address)
        self.words[address] = int.from_bytes(data, "little")

    async def _follow_bursts(self, clock):
        write, read = self._bus.write, self._bus.read
        while True:
            await RisingEdge(clock)
            for name, channel in (("aw", write.aw), ("ar", read.ar)):
                if all(getattr(channel, name + signal).value for signal in ("valid", "ready")):
                    address, length, size, kind = (
                        int(getattr(channel, name + field).value)
                        for field in ("addr", "len", "size", "burst")
                    )
                    assert length < 16
                    assert (address % 4, size, kind) == (0, 2, AxiBurstType.INCR)
                    self.bursts.append(range(address, address + 4 * (length + 1), 4))
                    self.open_bursts += 1
            if write.b.bvalid.value and write.b.bready.value:
                self.open_bursts -= 1
            if read.r.rvalid.value and read.r.rready.value and read.r.rlast.value:
                self.open_bursts -= 1

"""Buffers, completion and time-outs on the board code."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from cryptography.exceptions import InvalidSignature

import pynq_driver as ecc
from hw.spec.cores import get_core
from hw.spec.registers import Command, Register, Status
from overlay.simulator import MemoryMode
from pynq_driver.device.selection import COMPLETIONS
from pynq_driver.engine.backends.board import open_bus
from pynq_driver.engine.backends.board.bus import BoardBuffer
from pynq_driver.engine.backends.board.linux import Linux
from tests.board.signing import check_signatures, check_signs, check_signs_a_batch
from tests.programs.toys import GF23

FAST = get_core("fast")


def finish_a_command(bus):
    """Start a wipe, which ends with DONE and the interrupt."""
    bus.write(Register.INTERRUPT_ENABLE, np.array([1], np.uint32))
    bus.write(Register.COMMAND, np.array([Command.RESET], np.uint32))


def cycles_paused(board, bus, cycles):
    before = board.ecc_host.now()
    bus.pause(cycles)
    return (board.ecc_host.now() - before) * bus.clock_mhz * 1e6


@pytest.mark.parametrize("step", ["flush", "invalidate"])
def test_a_batch_fails_without(bitstream, monkeypatch, step):
    with ecc.connect("board", overlay=bitstream) as device:
        check_signs_a_batch(device)
        monkeypatch.setattr(BoardBuffer, step, lambda buffer: None)
        with pytest.raises((ecc.Error, InvalidSignature)):
            check_signs_a_batch(device)


def test_closing_frees_every_buffer(board, bitstream):
    with ecc.connect("board", overlay=bitstream) as device:
        check_signs_a_batch(device)
    simulator = board.fabric.simulator
    assert simulator.allocate(simulator.memory.size) == simulator.memory_base


def test_running_out_of_contiguous_memory_is_a_hardware_error(bitstream):
    with closing(open_bus(FAST, bitstream, False, True)) as bus:
        with pytest.raises(ecc.HardwareError, match="contiguous memory"):
            bus.allocate(1 << 28)


def test_the_virtual_board_refuses_accesses_that_are_unsafe_on_a_real_one(pynq, bitstream):
    words = pynq.Overlay(str(bitstream)).ecc.mmio.array
    with pytest.raises(TypeError):
        words[0:4]
    with pytest.raises(OSError, match="nothing answers"):
        pynq.MMIO(0x5000_0000).read()


def test_the_interrupt_ends_a_pause_each_time(board, bitstream):
    with closing(open_bus(FAST, bitstream, True, True)) as bus:
        for _ in range(2):
            finish_a_command(bus)
            assert cycles_paused(board, bus, 10**8) < 10**5
            assert int(bus.read(Register.STATUS, 1)[0]) & Status.DONE
            bus.write(Register.COMMAND, np.array([Command.CLEAR], np.uint32))
            assert cycles_paused(board, bus, 1000) == pytest.approx(1000, abs=50)


def test_a_short_job_is_polled_for_and_a_long_one_slept_through(board, bitstream, monkeypatch):
    slept, sleep = [], board.ecc_host.sleep
    monkeypatch.setattr(board.ecc_host, "shortest_sleep", Linux.shortest_sleep)
    monkeypatch.setattr(board.ecc_host, "sleep", lambda time: (slept.append(time), sleep(time)))
    with ecc.connect("board", overlay=bitstream) as device:
        slept.clear()
        check_signs(device)
        assert slept == []
        device.multiply("P-384", 5, ecc.get_curve("P-384").generator)
        assert len(slept) == 1


@pytest.mark.parametrize("address", [0x8_1000_0000, 0xFFFF_F000])
def test_a_buffer_beyond_the_masters_reach_is_refused(pynq, bitstream, monkeypatch, address):
    def far_away(shape, *arguments, allocate=pynq.allocate, **options):
        buffer = allocate(shape, *arguments, **options)
        sizes.append(buffer.nbytes)
        buffer.device_address = address
        return buffer

    sizes = []
    with ecc.connect("board", overlay=bitstream) as device:
        with monkeypatch.context() as patch:
            patch.setattr(pynq, "allocate", far_away)
            with pytest.raises(ecc.HardwareError, match=f"{address:#x}, outside the memory"):
                device.generate_key(GF23).sign_many([b"a", b"b"])
        assert min(sizes) >= 8192
        check_signs_a_batch(device)


def test_a_lost_interrupt_costs_only_time(board, bitstream):
    with ecc.connect("board", overlay=bitstream, completion="interrupt") as device:
        board.fabric.controllers.clear()
        check_signs(device)


def test_pynqs_own_interrupt_code_works_on_the_modelled_controller(
    pynq, board, bitstream, monkeypatch
):
    class Line:
        def add_event(self, controller, number):
            self.controller = controller

    async def wait_with_pynq(bus):
        waiting = asyncio.ensure_future(pynq.Interrupt("ecc/irq").wait())
        await asyncio.sleep(0)
        assert not intc.output
        finish_a_command(bus)
        board.fabric.simulator.run(10**5)
        assert intc.output
        line.controller.set()
        await asyncio.wait_for(waiting, 60)
        assert not intc.output

    line = Line()
    monkeypatch.setitem(pynq.interrupt._InterruptController._uio_devices, 61, line)
    with closing(open_bus(FAST, bitstream, False, True)) as bus:
        intc = board.fabric.controllers[61]
        asyncio.run(wait_with_pynq(bus))


@pytest.mark.parametrize("completion", COMPLETIONS)
def test_completion_in_threads_and_under_running_loops(bitstream, completion):
    async def sign_both_ways():
        return [key.sign(b"message"), await key.sign_async(b"message")]

    with ThreadPoolExecutor(1) as pool:
        opening = pool.submit(ecc.connect, "board", overlay=bitstream, completion=completion)
    with opening.result() as device:
        key = device.generate_key("P-256")
        signatures = [*asyncio.run(sign_both_ways()), *asyncio.run(sign_both_ways())]
        check_signatures(key, signatures, [b"message"] * 4)
        check_signs_a_batch(device)


@pytest.mark.full
@pytest.mark.parametrize("completion", COMPLETIONS)
def test_a_stalled_batch_times_out_and_the_device_recovers(board, bitstream, completion):
    with ecc.connect("board", overlay=bitstream, completion=completion) as device:
        board.fabric.simulator.set_memory_mode(MemoryMode.STALLED)
        with pytest.raises(ecc.HardwareError):
            check_signs_a_batch(device)
        board.fabric.simulator.set_memory_mode(MemoryMode.WORKING)
        check_signs_a_batch(device)


@pytest.mark.parametrize("completion", COMPLETIONS)
def test_a_warm_signature_takes_at_most_8_bus_calls(bitstream, completion):
    with ecc.connect("board", overlay=bitstream, completion=completion) as device:
        key = device.generate_key("P-256")
        key.sign(b"warm")
        key.sign(b"message")
        assert 0 < device.last_run.bus_calls <= 8


@pytest.mark.full
def test_a_batch_of_1000_takes_at_most_50_bus_calls(virtual):
    key = virtual.generate_key("P-256")
    messages = [b"%d" % index for index in range(1000)]
    key.sign(b"warm")
    signatures = key.sign_many(messages)
    assert 0 < virtual.last_run.bus_calls <= 50
    check_signatures(key, signatures, messages)

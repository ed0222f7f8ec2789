"""The job engine: groups of jobs through the machine, with the cycles around them."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import TypeAlias

import numpy as np

from hw.spec import registers
from hw.spec.core import Core
from hw.spec.jobs import FINISH_CYCLES, RunShape, full_wipe_cycles
from hw.spec.registers import Status
from hw.spec.unit import SETUP_ENTRIES, SETUP_ENTRY_WORDS, Setup
from pynq_driver.engine.backends.bus import Words
from pynq_driver.engine.backends.model.machine import Machine, Memories
from pynq_driver.engine.backends.model.memory import Memory
from pynq_driver.engine.backends.model.observed import Observer
from pynq_driver.engine.backends.words import from_words, to_words

Activity: TypeAlias = Iterator[int]
"""A command at work. It yields the cycles of each piece, so that it can be left half done."""

_PIECE_CYCLES = 20_000
_BUNDLE_WORDS = registers.INSTRUCTIONS_INDEX.pack(address=1)


class _CheckFailed(Exception):
    """What raises CORRUPT. No bit flips in the model, so the host or a program is at fault."""


class Engine:
    """The model of the job engine, with the windows and memories that it works on."""

    def __init__(self, core: Core, memory: Memory) -> None:
        self._core, self._memory = core, memory
        self.windows = {
            window: np.zeros(window.words, np.uint32)
            for window in (
                registers.JOBS,
                registers.RESULTS,
                registers.MODULI,
                *[registers.KEYS] * core.hashes,
                registers.INSTRUCTIONS,
                registers.TABLE,
            )
        }
        self.data = [0] * core.data_entries
        self.loaded_slots: set[int] = set()
        self.failure = Status(0)
        """What ended the last command early."""
        self.program_cycles = self.crc = self.expected_crc = self._jobs_crc = 0
        self.observer: Observer | None = None

    def run(self, shape: RunShape, jobs: int) -> Activity:
        return self._checked(self._run(shape, jobs))

    def run_block(self, shape: RunShape, jobs: int, source: int, target: int) -> Activity:
        return self._checked(self._run_block(shape, jobs, source, target))

    def _checked(self, run: Activity) -> Activity:
        self.program_cycles = self.crc = self._jobs_crc = 0
        try:
            yield from run
        except _CheckFailed:
            self.failure = Status.CORRUPT
            yield from self.reset()
        self.expected_crc = 0

    def _run(self, shape: RunShape, jobs: int) -> Activity:
        yield from self._group(shape, jobs, last=True)
        if shape.secret:
            self.windows[registers.JOBS][: jobs * shape.job_words] = 0
            self._clear_registers()
        yield shape.closing_cycles(self._core, block=False)

    def _run_block(self, shape: RunShape, jobs: int, source: int, target: int) -> Activity:
        for size in shape.group_sizes(jobs):
            jobs -= size
            fetched = self._memory.view(source, size * shape.job_words)
            stored = self._memory.view(target, size * shape.result_words)
            if fetched is None or stored is None:
                self.failure = Status.MEMORY_ERROR
                yield from self.wipe()
                return
            self.windows[registers.JOBS][: len(fetched)] = fetched
            yield from self._group(shape, size, last=not jobs)
            stored[:] = self.windows[registers.RESULTS][: len(stored)]
            yield shape.memory_cycles(size, source, target, self._memory.latency)
            source, target = source + 4 * len(fetched), target + 4 * len(stored)
        if shape.secret:
            yield from self.wipe()
        yield FINISH_CYCLES

    def reset(self) -> Activity:
        self.crc = self.expected_crc = 0
        return self.wipe()

    def wipe(self) -> Activity:
        self._clear_registers()
        self.windows[registers.JOBS][:] = 0
        self.windows[registers.RESULTS][:] = 0
        yield full_wipe_cycles(self._core)

    def erase_keys(self) -> None:
        if self._core.hashes:
            self.windows[registers.KEYS][:] = 0

    def _clear_registers(self) -> None:
        self.data = [0] * len(self.data)
        if self.observer:
            self.observer.wiped()

    def _group(self, shape: RunShape, jobs: int, last: bool) -> Activity:
        core, count, observer = self._core, self._core.registers, self.observer
        loaded = self.windows[registers.JOBS][: jobs * shape.job_words]
        self._jobs_crc = zlib.crc32(loaded.tobytes(), self._jobs_crc)
        for index, value in enumerate(from_words(loaded, shape.words)):
            context, number = divmod(index, shape.inputs)
            entry = context * count + number % count
            self.data[entry] = value % (1 << core.width)
            if observer:
                observer.loaded(index, shape.words, entry, self.data[entry])

        columns = [self.data[number : jobs * count : count] for number in range(count)]
        memories = Memories(self._instruction, cache(self._table_entry), cache(self._setups))
        if shape.secret and shape.keys:
            memories = replace(memories, keys=self._key_entry)
        arguments = core, memories, columns, shape.entry % core.instructions, shape.contexts
        machine = observer.machine(shape, jobs, *arguments) if observer else Machine(*arguments)
        while not machine.stopped:
            before = machine.cycles
            machine.run(before + _PIECE_CYCLES)
            yield machine.cycles - before
        self.program_cycles += machine.cycles
        if last and self._jobs_crc != self.expected_crc:
            raise _CheckFailed
        for number, column in enumerate(columns):
            self.data[number : jobs * count : count] = column

        results = self.windows[registers.RESULTS][: jobs * shape.result_words].reshape(jobs, -1)
        numbers = [(shape.first_output + output) % count for output in range(shape.outputs)]
        for context, faults in enumerate(machine.faults):
            outputs = [0 if faults else columns[number][context] for number in numbers]
            results[context] = [faults, *to_words(outputs, shape.words).ravel()]
        self.crc = zlib.crc32(results.tobytes(), self.crc)
        yield shape.group_cycles(jobs)

    def _instruction(self, address: int) -> int:
        words = self.windows[registers.INSTRUCTIONS][address * _BUNDLE_WORDS :][:_BUNDLE_WORDS]
        return from_words(words, _BUNDLE_WORDS)[0]

    def _table_entry(self, address: int) -> int:
        planes = self.windows[registers.TABLE]
        words = planes[address % self._core.table_entries :: registers.TABLE_INDEX.pack(word=1)]
        return from_words(words, len(words))[0]

    def _key_entry(self, entry: int) -> int:
        words = self.windows[registers.KEYS][registers.KEYS_INDEX.pack(entry=entry) :]
        return from_words(words[: self._core.words], self._core.words)[0] % (1 << self._core.width)

    def _setups(self, slot: int) -> tuple[Setup, ...]:
        def words(unit: int) -> Words:
            start = registers.MODULI_INDEX.pack(unit=unit, slot=slot)
            return self.windows[registers.MODULI][start:][: SETUP_ENTRIES * SETUP_ENTRY_WORDS]

        if slot not in self.loaded_slots:
            raise _CheckFailed
        units = range(len(self._core.units))
        return tuple(tuple(from_words(words(unit), SETUP_ENTRY_WORDS)) for unit in units)

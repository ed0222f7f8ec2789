"""Keeps programs, moduli and tables resident in the core."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hw.spec import isa, registers
from hw.spec.core import Core
from hw.spec.jobs import RunShape
from hw.spec.registers import Register
from hw.spec.unit import SETUP_ENTRY_WORDS, Modulus
from pynq_driver.engine.backends.bus import Words
from pynq_driver.engine.backends.words import to_words
from pynq_driver.engine.compiler.moduli import setups_for
from pynq_driver.engine.compiler.packed import PackedValues
from pynq_driver.engine.supervisor.port import Port
from pynq_driver.engine.supervisor.residence import Residence

if TYPE_CHECKING:
    from pynq_driver.engine.compiler.program import CompiledProgram, Segment

_INSTRUCTION_WORDS = 1 << registers.INSTRUCTIONS_INDEX.widths["word"]
_SHAPE = int(Register.SHAPE)


class Loader:
    """Loads what a program needs and the core lacks. All else stays, for as long as it fits."""

    def __init__(self, port: Port, core: Core) -> None:
        self._port, self._core = port, core
        self.holds_scalar = False
        """Whether a program was made for one scalar. It reveals that scalar, even after a reset."""
        self.forget()

    def forget(self) -> None:
        """Take the core's memories as empty, so that everything is loaded again."""
        self.selected: CompiledProgram | None = None
        """The program that the next command runs."""
        self.programs: Residence[CompiledProgram] = Residence(self._core.instructions)
        self.moduli: Residence[Modulus] = Residence(isa.MODULUS_SLOTS)
        self.tables: Residence[Segment] = Residence(self._core.table_entries)
        self._settings: list[int] = []
        self._staged: list[tuple[int, Words]] = []

    def erase(self, port: Port) -> None:
        """Overwrite every program, if one may reveal a key. The core must be idle."""
        if self.holds_scalar:
            self.forget()
            words = np.zeros(self._core.instructions * _INSTRUCTION_WORDS, np.uint32)
            port.write(registers.INSTRUCTIONS.offset, words)
            self.holds_scalar = False

    def select(self, program: CompiledProgram) -> RunShape:
        """Make this the program that the next command runs, and give its shape as loaded."""
        self.stage(program)
        if self._staged:
            self._port.load(self._staged)
            self._staged = []
        entry = self.programs.places[program].start + program.shape.entry
        shape = replace(program.shape, entry=entry)
        if (settings := shape.pack()) != self._settings:
            self._port.configure(Register.PROGRAM, settings)
            self._settings = settings
        # A core that was loaded anew lacks what was thought to be resident.
        self._port.check_claim()
        self.selected = program
        return shape

    def wipe(self) -> None:
        """Clear the registers and both windows after a secret run. All else stays resident."""
        # The core holds this write until it has wiped, so there is nothing to poll.
        self._port.write_word(_SHAPE, self._settings[1])

    def stage(self, program: CompiledProgram) -> None:
        """Place and encode a program, and leave its writes to `select`. The core may be busy."""
        self.selected = None
        slots = self._place(self.moduli, program.moduli, lambda _: 1, self._stage_modulus)
        bases = self._place(
            self.tables, program.segments, lambda each: len(each.values), self._stage_table
        )

        def stage_instructions(_: CompiledProgram, entry: int) -> None:
            index = registers.INSTRUCTIONS_INDEX.pack(address=entry)
            words = to_words(program.encode(entry, slots, bases), _INSTRUCTION_WORDS)
            self._staged.append((registers.INSTRUCTIONS.offset + 4 * index, words))

        self._place(self.programs, [program], lambda each: len(each.bundles), stage_instructions)

    def _place(
        self,
        memory: Residence[Any],
        items: Sequence[Any],
        length_of: Callable[[Any], int],
        stage: Callable[[Any, int], None],
    ) -> list[int]:
        """Have all these items in a memory at once, and give their addresses."""
        for item in items:
            if item in memory.places:
                memory.touch(item)
            elif (victims := memory.admit(item, length_of(item), keep=items)) is not None:
                self._unlink(victims)
                stage(item, memory.places[item].start)
            else:
                # The others lie in its way. From an empty memory's start, all of them fit.
                assert sum(map(length_of, items)) <= memory.size
                self._unlink(memory.clear())
                return self._place(memory, items, length_of, stage)
        return [memory.places[item].start for item in items]

    def _unlink(self, gone: Sequence[Any]) -> None:
        """Drop the programs whose instructions hold the address of an evicted modulus or table."""
        for program in list(self.programs.places) if gone else ():
            if any(needed in gone for needed in (*program.moduli, *program.segments)):
                self.programs.drop(program)

    def _stage_modulus(self, modulus: Modulus, slot: int) -> None:
        setups = setups_for(self._core, modulus)
        # A slot counts as set up once it is written, even if no unit needs constants.
        for unit, setup in enumerate(setups if any(setups) else [(0,)]):
            index = registers.MODULI_INDEX.pack(unit=unit, slot=slot)
            words = to_words(setup, SETUP_ENTRY_WORDS)
            self._staged.append((registers.MODULI.offset + 4 * index, words))

    def _stage_table(self, segment: Segment, base: int) -> None:
        if segment.values:
            for word, plane in enumerate(PackedValues.of(segment.values, segment.words).planes):
                index = registers.TABLE_INDEX.pack(address=base, word=word)
                self._staged.append((registers.TABLE.offset + 4 * index, plane))

"""Keeps programs, moduli and tables resident in the core."""

from dataclasses import replace

import numpy as np

from hw.spec import isa, registers
from hw.spec.core import Core
from hw.spec.jobs import RunShape
from hw.spec.registers import Register
from hw.spec.unit import SETUP_ENTRY_WORDS, Modulus
from pynq_driver.backends.bus import Words
from pynq_driver.backends.words import to_words
from pynq_driver.compiler.blocks import Segment
from pynq_driver.compiler.lower import setups_for
from pynq_driver.compiler.program import Program
from pynq_driver.supervisor.port import Port

_INSTRUCTION_WORDS = 1 << registers.INSTRUCTIONS_INDEX.widths["word"]


class Loader:
    """Fills each memory from the bottom, and starts afresh when a program no longer fits."""

    def __init__(self, port: Port, core: Core) -> None:
        self._port, self._core = port, core
        self.holds_scalar = False
        """Whether a program was made for one scalar. Its steps spell it, and outlast a reset."""
        self.forget()

    def erase(self, port: Port) -> None:
        """Overwrite every program, if one may spell a key. The core must be idle."""
        if self.holds_scalar:
            self.forget()
            words = np.zeros(self._core.instructions * _INSTRUCTION_WORDS, np.uint32)
            port.write(registers.INSTRUCTIONS.offset, words)
            self.holds_scalar = False

    def forget(self) -> None:
        """Trust nothing that the core holds."""
        self._shapes: dict[Program, RunShape] = {}
        self._slots: dict[Modulus, int] = {}
        self._bases: dict[Segment, int] = {}
        self._selected: RunShape | None = None
        self._staged: list[tuple[int, Words]] = []

    def select(self, program: Program) -> RunShape:
        """Make this the program that the next command runs."""
        self.stage(program)
        while self._staged:
            self._port.write(*self._staged.pop(0))
        shape = self._shapes[program]
        if shape != self._selected:
            self._port.write(Register.PROGRAM, shape.pack())
            self._selected = shape
        return shape

    def wipe(self) -> None:
        """Clear the registers and both windows of an idle core. All else stays resident."""
        if self._selected and self._selected.secret:
            # The core holds this write until it has wiped, so there is nothing to poll.
            self._port.write(Register.SHAPE, self._selected.pack()[1:])
        else:
            self._port.reset()

    def stage(self, program: Program) -> None:
        """Do all of loading but the writes, which wait for `select`. The core may be busy."""
        if program in self._shapes:
            return
        core = self._core
        if sum(len(each.bundles) for each in (*self._shapes, program)) > core.instructions:
            self._shapes.clear()
        if (
            len({*self._slots, *program.moduli}) > isa.MODULUS_SLOTS
            or sum(len(each.values) for each in {*self._bases, *program.segments})
            > core.table_entries
        ):
            self.forget()
        slots = [self._slot(modulus) for modulus in program.moduli]
        bases = [self._base(segment) for segment in program.segments]
        entry = sum(len(each.bundles) for each in self._shapes)
        index = registers.INSTRUCTIONS_INDEX.pack(address=entry)
        instructions = to_words(program.encode(entry, slots, bases), _INSTRUCTION_WORDS)
        self._later(registers.INSTRUCTIONS.offset + 4 * index, instructions)
        self._shapes[program] = replace(program.shape, entry=entry + program.shape.entry)

    def _later(self, offset: int, words: Words) -> None:
        self._staged.append((offset, words))

    def _slot(self, modulus: Modulus) -> int:
        if modulus not in self._slots:
            slot = len(self._slots)
            for unit, setup in enumerate(setups_for(self._core, modulus)):
                index = registers.MODULI_INDEX.pack(unit=unit, slot=slot)
                self._later(registers.MODULI.offset + 4 * index, to_words(setup, SETUP_ENTRY_WORDS))
            self._slots[modulus] = slot
        return self._slots[modulus]

    def _base(self, segment: Segment) -> int:
        if segment not in self._bases:
            base = sum(len(each.values) for each in self._bases)
            if segment.values:
                for word, plane in enumerate(to_words(segment.values, segment.words).T):
                    index = registers.TABLE_INDEX.pack(address=base, word=word)
                    self._later(registers.TABLE.offset + 4 * index, plane)
            self._bases[segment] = base
        return self._bases[segment]

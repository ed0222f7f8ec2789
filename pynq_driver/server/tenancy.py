"""The wipes that keep one client's work on the core from the next client.

A program can read any register, unit, table entry or instruction, and nothing that a client says
of its program is believed. So the core is wiped whenever its *tenant*, the client whose work it
last ran, changes. A program that is not public is overwritten too, with its tables and moduli.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from hw.spec import isa, registers
from hw.spec.unit import SETUP_ENTRY_WORDS, Modulus
from pynq_driver.device.service.programs import SentProgram
from pynq_driver.engine.compiler.moduli import setups_for
from pynq_driver.engine.supervisor import Supervisor, Tally
from pynq_driver.errors import Error

NAMED_KEYS = object()
"""The tenant of all work on named keys, which runs only the service's own programs."""


class Tenancy:
    """Knows whose work was last on the core, and how much of its memories that work has filled."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._driver: Any = supervisor.coprocessor
        self.tenant: object = None
        """None once the core has been wiped."""
        self._holds_private_program = False
        self._instructions = self._entries = self._entry_words = 0
        self._modulus: Modulus | None = None

    def hand_to(self, tenant: object) -> None:
        """Wipe what the last tenant left, and change tenants unless that fails."""
        if self._driver and self.tenant is not None:
            if self._holds_private_program:
                self._overwrite()
            else:
                self.wipe_after(self.tenant)
        self.tenant = tenant

    def leave(self, tenant: object) -> None:
        """Wipe what a client that has disconnected left behind."""
        if tenant is self.tenant:
            with suppress(Error):  # The next tenant's turn tries again.
                self.hand_to(None)

    def wipe_after(self, tenant: object) -> None:
        """Wipe the registers, units and windows, if this tenant was the last to use them."""
        if tenant is self.tenant:
            # If this fails, the driver runs nothing before a reset has succeeded.
            self._driver.port.charge(Tally())
            self._driver.holds_secret = True
            self._driver.clean_up()

    def admit(self, tenant: object, sent: SentProgram) -> None:
        """Hand the core to a client for a run, and note what its program will fill."""
        if tenant is not self.tenant:
            self.hand_to(tenant)
        if self._holds_private_program or not sent.public:
            if not self._holds_private_program:
                # The loader fills an empty memory from its start, so sums bound what is filled.
                self._driver.loader.forget()
                self._holds_private_program = True
            program = sent.program
            self._instructions += len(program.bundles)
            self._modulus = next(iter(program.moduli), self._modulus)
            for segment in program.segments:
                self._entries += len(segment.values)
                self._entry_words = max(self._entry_words, segment.words)

    def _overwrite(self) -> None:
        driver, core = self._driver, self._driver.core

        def clear(window: registers.Window, index: int, words: int) -> None:
            if words:
                driver.port.write(window.offset + 4 * index, np.zeros(words, np.uint32))

        driver.reload(Tally())
        bundles = min(self._instructions, core.instructions)
        clear(registers.INSTRUCTIONS, 0, bundles * registers.INSTRUCTIONS_INDEX.pack(address=1))
        for word in range(self._entry_words):
            plane = registers.TABLE_INDEX.pack(word=word)
            clear(registers.TABLE, plane, min(self._entries, core.table_entries))
        for unit, setup in enumerate(setups_for(core, self._modulus) if self._modulus else ()):
            for slot in range(isa.MODULUS_SLOTS):
                index = registers.MODULI_INDEX.pack(unit=unit, slot=slot)
                clear(registers.MODULI, index, len(setup) * SETUP_ENTRY_WORDS)
        self._holds_private_program, self._modulus = False, None
        self._instructions = self._entries = self._entry_words = 0

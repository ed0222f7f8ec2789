"""The supervisor's signals on the AXI slave.

The identity, STATUS, CYCLES, COMMAND and INTERRUPT_ENABLE registers are those of every core. RUN is
GLOBAL START, from the address in PROGRAM. RESET is GLOBAL RESET, and also clears the memory.
"""

from hw.spec.ananyi.instructions import WORDS
from hw.spec.fields import Layout
from hw.spec.registers import Window

MEMORY = Window(0x01000, WORDS)
"""The main memory, to read and write while the machine stands still."""
HALTED = Window(0x02000, 1)
"""How the last run ended. Read only."""
HALTED_WORD = Layout(halt=8, pc=9)
"""A `Halt`, and the program counter, which has passed the last instruction that was fetched."""
RESET_CYCLES = WORDS
"""A reset clears one word each cycle."""

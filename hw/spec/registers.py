"""The AXI slave's address map. The RTL, the model, the driver and the `.hwh` all read it here."""

from dataclasses import dataclass
from enum import IntEnum, IntFlag

from hw.spec.fields import Layout

MAGIC = int.from_bytes(b"pECC", "little")
SPAN = 0x80000
"""Bytes of address space that the slave decodes."""


class Register(IntEnum):
    """Byte offsets of the 32-bit control registers."""

    MAGIC = 0x00
    """Reads as the letters pECC."""
    ISA_VERSION = 0x04
    """Reads as the version of the instruction set."""
    CORE_NAME_LOW = 0x08
    """Reads as the first four letters of the core's name."""
    CORE_NAME_HIGH = 0x0C
    """Reads as the rest, padded with zeros."""
    BUILD_HASH = 0x10
    """Reads as a hash of the core's description."""
    STATUS = 0x14
    """Reads as the status flags."""
    CYCLES_LOW = 0x18
    """Reads as the cycles for which the core has been busy since the last run began."""
    CYCLES_HIGH = 0x1C
    """Reads as their upper 32 bits."""
    PROGRAM_CYCLES = 0x20
    """Reads as the low 32 bits of those among them that the program took, over all its groups."""
    CRC = 0x24
    """Reads as zlib's CRC-32 of the last run's results. Results that do not match it are void.

    After CLEAR it reads as that of the words written to MODULI, INSTRUCTIONS and TABLE since then,
    each XORed with a quarter of its offset.
    """
    JOBS_CRC = 0x28
    """Takes zlib's CRC-32 of all the next run's jobs, and reads as zero. A run clears it."""
    COMMAND = 0x2C
    """Takes a command, and reads as zero."""
    INTERRUPT_ENABLE = 0x30
    """Bit 0 lets DONE raise the interrupt line."""
    SOURCE = 0x34
    """The bus address of a block's jobs, a multiple of four."""
    TARGET = 0x38
    """The bus address for a block's results, a multiple of four."""
    PROGRAM = 0x3C
    """Which program a run takes."""
    SHAPE = 0x40
    """The shape of its jobs and results."""


def identity(core_name: str, isa_version: int, build_hash: int) -> dict[int, int]:
    """The registers that never change. The name is up to eight ASCII letters."""
    name = int.from_bytes(core_name.encode("ascii"), "little")
    return {
        Register.MAGIC: MAGIC,
        Register.ISA_VERSION: isa_version,
        Register.CORE_NAME_LOW: name % (1 << 32),
        Register.CORE_NAME_HIGH: name >> 32,
        Register.BUILD_HASH: build_hash,
    }


class Status(IntFlag):
    """The flags of the STATUS register."""

    BUSY = 1
    """A run or a wipe is under way. No run can start, and only INTERRUPT_ENABLE can be set."""
    DONE = 2
    """The last command ended. With INTERRUPT_ENABLE, this is the interrupt line."""
    SECRET = 4
    """The chosen program runs in secret mode."""
    REFUSED = 8
    """An access since the last CLEAR was answered but not carried out."""
    MEMORY_ERROR = 16
    """The AXI master got an error response, and the block ended there."""
    CORRUPT = 32
    """A check failed, so the core stopped and wiped itself. It refuses runs until RECOVER.

    Either a bit flipped, or the jobs did not match JOBS_CRC, or the program named a modulus that
    was never set up, or one of its results did not land.
    """


class Command(IntEnum):
    """What the COMMAND register takes."""

    CLEAR = 0
    """Lower DONE, REFUSED and MEMORY_ERROR, and start CRC afresh."""
    RUN = 1
    """Run the jobs in the job window, at most one for each of the program's contexts."""
    RUN_BLOCK = 2
    """Run jobs that the master fetches from SOURCE, and write their results to TARGET."""
    RESET = 3
    """Stop whatever runs, let open bursts finish, and wipe. Programs and tables stay."""
    RECOVER = 4
    """As CLEAR, and lower CORRUPT. Write the settings before it, and load all else after it."""


COMMAND = Layout(command=8, jobs=16)
"""RUN and RUN_BLOCK need at least one job."""
PROGRAM = Layout(entry=16, contexts=8, secret=1, keys=1)
"""The first bundle's address, the contexts that it was compiled for, and its mode.

A program reads the key slots only with both `secret` and `keys`.
"""
SHAPE = Layout(inputs=8, outputs=8, first_output=10, words=6)
"""A job is `inputs` values of `words` 32-bit words each, low word first, for registers 0 and up.

Its result is one word of fault bits, then `outputs` values from register `first_output` up.
"""


@dataclass(frozen=True)
class Window:
    """A region of the address map, aligned to its size."""

    offset: int
    words: int

    def __contains__(self, offset: int) -> bool:
        return self.offset <= offset < self.offset + 4 * self.words


CONTROL = Window(0x00000, 32)
"""The control registers."""
JOBS = Window(0x01000, 1024)
"""The jobs of a RUN. Write only."""
RESULTS = Window(0x02000, 1024)
"""Their results. Read only."""
MODULI = Window(0x04000, 4096)
"""Each unit's setup for each modulus. Write only."""
KEYS = Window(0x08000, 4096)
"""The key slots, on a core that hashes. Write only. RESET erases them, and no other wipe does."""
INSTRUCTIONS = Window(0x10000, 16384)
"""Program memory. Write only."""
DATA = Window(0x20000, 32768)
"""The registers of all contexts. Read only, and not in secret mode."""
TABLE = Window(0x40000, 65536)
"""Constants and tables for LOAD. Write only."""

MODULI_INDEX = Layout(word=7, slot=2, unit=3)
"""A word's index in MODULI."""
KEYS_INDEX = Layout(word=5, entry=7)
"""A word's index in KEYS. An entry is a value's number in its slot, with the slot above it."""
INSTRUCTIONS_INDEX = Layout(word=2, address=12)
"""A word's index in INSTRUCTIONS."""
DATA_INDEX = Layout(word=5, address=10)
"""A word's index in DATA. An address is a register's number, with its context above it."""
TABLE_INDEX = Layout(address=11, word=5)
"""A word's index in TABLE: word-major, so that a table of short values loads in dense blocks."""

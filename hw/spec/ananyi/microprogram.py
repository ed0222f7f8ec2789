"""The control unit's microprogram, and the cycles that it takes: sections 4.5 and 4.6."""

from enum import Enum, IntEnum, auto
from typing import NamedTuple

from hw.spec.ananyi.instructions import REGISTER, Mnemonic, value_words
from hw.spec.units import ananyi as units
from hw.spec.units.nist_primes import NistPrime


class Phase(IntEnum):
    """An address in the microprogram."""

    IDLE = 0
    FETCH = 1
    LATCH = 2
    DECODE = 3
    CHECK = 4
    SELECT = 5
    ADDRESS = 6
    READ = 7
    START = 8
    WAIT = 9
    WRITE = 10
    BRANCH = 11
    JUMP = 12
    STOP = 13


class ControlLine(Enum):
    """What a microinstruction can assert."""

    READ_INSTRUCTION = auto()
    """The program counter addresses the memory."""
    LOAD_IR = auto()
    INCREMENT_PC = auto()
    LOAD_PC = auto()
    LOAD_COUNTERS = auto()
    """OP1, OP2 and RES take the instruction's three addresses."""
    CHECK_INSTRUCTION = auto()
    SELECT_PRIME = auto()
    """The functional unit takes the prime, and A and B make room for the operands."""
    READ_OPERANDS = auto()
    """OP1 and OP2 address the memory's two ports, and count up."""
    LOAD_OPERANDS = auto()
    """A and B each take a word."""
    START = auto()
    WRITE_RESULT = auto()
    """A word of A goes to the address in RES, which counts up."""


class Condition(Enum):
    """What a microinstruction can branch on."""

    GLOBAL_START = auto()
    JUMP_OR_STOP = auto()
    STOP = auto()
    OPERAND_IN_MEMORY = auto()
    MORE_WORDS = auto()
    COMPUTING = auto()
    """The functional unit has not yet raised DONE."""
    RESULT_IN_MEMORY = auto()


class Microinstruction(NamedTuple):
    """One cycle's lines, and then the first of `branches` that holds, or else `otherwise`."""

    lines: tuple[ControlLine, ...]
    branches: dict[Condition, Phase]
    otherwise: Phase


_L, _C, _P = ControlLine, Condition, Phase
# fmt: off
MICROPROGRAM = {phase: Microinstruction(*row) for phase, row in {
    _P.IDLE:    ((),                                  {_C.GLOBAL_START: _P.FETCH},     _P.IDLE),
    _P.FETCH:   ((_L.READ_INSTRUCTION,),              {},                              _P.LATCH),
    _P.LATCH:   ((_L.LOAD_IR, _L.INCREMENT_PC),       {},                              _P.DECODE),
    _P.DECODE:  ((_L.LOAD_COUNTERS,),                 {},                              _P.CHECK),
    _P.CHECK:   ((_L.CHECK_INSTRUCTION,),             {_C.JUMP_OR_STOP: _P.BRANCH},    _P.SELECT),
    _P.SELECT:  ((_L.SELECT_PRIME,),                  {},                              _P.ADDRESS),
    _P.ADDRESS: ((_L.READ_OPERANDS,),                 {_C.OPERAND_IN_MEMORY: _P.READ}, _P.START),
    _P.READ:    ((_L.READ_OPERANDS, _L.LOAD_OPERANDS), {_C.MORE_WORDS: _P.READ},       _P.START),
    _P.START:   ((_L.START,),                         {},                              _P.WAIT),
    _P.WAIT:    ((),          {_C.COMPUTING: _P.WAIT, _C.RESULT_IN_MEMORY: _P.WRITE},  _P.FETCH),
    _P.WRITE:   ((_L.WRITE_RESULT,),                  {_C.MORE_WORDS: _P.WRITE},       _P.FETCH),
    _P.BRANCH:  ((),                                  {_C.STOP: _P.STOP},              _P.JUMP),
    _P.JUMP:    ((_L.LOAD_PC,),                       {},                              _P.FETCH),
    _P.STOP:    ((),                                  {},                              _P.IDLE),
}.items()}
# fmt: on
"""A check that fails, in FETCH, CHECK or START, leads to IDLE in place of any of these."""

Phases = tuple[tuple[Phase, int], ...]
"""The microinstructions that one instruction goes through, each with its cycles."""

_CHECKED: Phases = tuple((phase, 1) for phase in (_P.FETCH, _P.LATCH, _P.DECODE, _P.CHECK))
RESERVED_PHASES, REFUSED_PHASES = _CHECKED[:1], _CHECKED
JUMP_PHASES: Phases = (*_CHECKED, (_P.BRANCH, 1), (_P.JUMP, 1))
STOP_PHASES: Phases = (*_CHECKED, (_P.BRANCH, 1), (_P.STOP, 1))


def operand_phases(prime: NistPrime, operands: tuple[int, ...]) -> Phases:
    """From FETCH to START. The memory's two ports read both operands in the same cycles."""
    in_memory = any(address != REGISTER for address in operands)
    reads = ((_P.READ, value_words(prime)),) if in_memory else ()
    return (*_CHECKED, (_P.SELECT, 1), (_P.ADDRESS, 1), *reads, (_P.START, 1))


def result_phases(mnemonic: Mnemonic, prime: NistPrime, result: int, inverting: int) -> Phases:
    """From WAIT on. `inverting` is the inverter's own cycles, which only INV waits for."""
    if mnemonic is Mnemonic.INV:
        stages = inverting + 3  # to see that it has ended, and to take its result
    elif mnemonic is Mnemonic.MULT:
        stages = units.product_stages(prime) + units.reducer_stages(prime)
    else:
        stages = units.adder_stages(prime)
    writes = ((_P.WRITE, value_words(prime)),) if result != REGISTER else ()
    return ((_P.WAIT, stages + 1), *writes)


def cycles_of(phases: Phases) -> int:
    """The cycles that these phases take in all."""
    return sum(cycles for _, cycles in phases)

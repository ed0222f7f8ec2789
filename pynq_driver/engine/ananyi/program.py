"""Programs that fit the main memory: instructions from address 1 up, and values from the top."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from hw.spec.ananyi import microprogram
from hw.spec.ananyi.instructions import (
    INSTRUCTION,
    JUMP,
    OPCODE_MASK,
    REGISTER,
    STOP,
    WORDS,
    Mnemonic,
    value_words,
    write_value,
)
from hw.spec.units.nist_primes import PRIMES, NistPrime
from pynq_driver.engine.ananyi.code import ImageCode
from pynq_driver.errors import InvalidProgram

ENTRY = 1
LEAST_CODE_WORDS = 48
"""What the values must leave free: room for about two point operations."""
WATCH = "watch"
"""The name of the product that a formula `watches`."""


class Passage(NamedTuple):
    """Instructions with a `caption`, and the `names` of the addresses that they use."""

    caption: str
    words: tuple[int, ...]
    names: Mapping[int, str]


@dataclass(eq=False, repr=False)
class ImageProgram:
    """What the machine does between one GLOBAL START and the next STOP. Print it for a listing.

    First the supervisor writes `loads`: for each address a value, or the name of one that it has
    saved. Afterwards it reads `saves`. Unless it is the `first`, it goes on from the memory that
    the program before it left.
    """

    prime: NistPrime
    first: bool = False
    loads: dict[int, int | str] = field(default_factory=dict)
    passages: list[Passage] = field(default_factory=list)
    saves: dict[str, int] = field(default_factory=dict)

    @property
    def instructions(self) -> list[int]:
        """The words from address 1 up, ending in STOP."""
        return [*(word for passage in self.passages for word in passage.words), STOP]

    def place(self, words: list[int], saved: Mapping[str, int]) -> None:
        """Put its loads and instructions in a copy of the memory, as the supervisor does."""
        for address, value in self.loads.items():
            loaded = saved[value] if isinstance(value, str) else value
            write_value(words, address, value_words(self.prime), loaded)
        instructions = self.instructions
        words[ENTRY : ENTRY + len(instructions)] = instructions

    def cycles(self, inverting: int) -> int:
        """The cycles that it takes, if the inverter takes `inverting` for each inverse."""
        return sum(instruction_cycles(word, inverting) for word in self.instructions)

    def lines(self) -> Iterator[tuple[str, str]]:
        """Each instruction's text, with its passage's caption if it begins one."""
        for caption, words, names in self.passages:
            for index, word in enumerate(words):
                yield instruction_text(word, names), "" if index else caption
        yield "STOP", ""

    def __str__(self) -> str:
        rows = zip(self.instructions, self.lines(), strict=True)
        return "\n".join(
            listing_line(address, word, *line) for address, (word, line) in enumerate(rows, ENTRY)
        )

    def __repr__(self) -> str:
        return f"<ImageProgram: {len(self.instructions)} instructions on P-{self.prime.bits}>"


class ValueArea:
    """Addresses for what several codes share, and for `spare` more values."""

    def __init__(self, codes: Sequence[ImageCode]) -> None:
        self.prime = codes[0].formula.prime
        self._size, self.bottom = value_words(self.prime), WORDS
        constants = sorted({value for code in codes for value in code.constants})
        self.constants = dict(zip(constants, self.take(len(constants)), strict=True))
        self.scratch = self.take(max(code.scratch for code in codes))
        self.watch = self.take(any(code.formula.watches for code in codes))
        p = self.prime.value
        self.names = {
            **{at: f"T{index}" for index, at in enumerate(self.scratch, 1)},
            **{
                at: f"#{value - p}" if p - value < 100 else f"#{value}" if value < 100 else f"C{n}"
                for n, (value, at) in enumerate(self.constants.items(), 1)
            },
            **dict.fromkeys(self.watch, WATCH),
        }

    @property
    def spare(self) -> int:
        """How many more values fit."""
        return (self.bottom - ENTRY - LEAST_CODE_WORDS) // self._size

    def take(self, values: int) -> list[int]:
        """Reserve neighbouring addresses for some values."""
        if values > self.spare:
            raise InvalidProgram(
                f"its values of {self._size} words leave too little of the {WORDS}-word memory "
                "for instructions"
            )
        self.bottom -= values * self._size
        return list(range(self.bottom, self.bottom + values * self._size, self._size))

    def encode(self, code: ImageCode, inputs: list[int], results: list[int]) -> tuple[int, ...]:
        """A code's instructions, for its routine's inputs and results at these addresses."""
        watch = self.watch * code.formula.watches
        return code.encode(inputs + watch, results + watch, self.constants, self.scratch)


class Packer:
    """Fills one program after another. Its methods yield each as soon as it is complete."""

    def __init__(self, area: ValueArea) -> None:
        self._area, self._room = area, area.bottom - ENTRY - 1
        self._open, self._used = ImageProgram(area.prime, first=True), 0
        self._open.loads |= {at: value for value, at in area.constants.items()}
        self._open.loads |= dict.fromkeys(area.watch, 1)

    def _close(self) -> ImageProgram:
        complete, self._open, self._used = self._open, ImageProgram(self._area.prime), 0
        return complete

    def transfer(
        self, saves: Mapping[str, int], loads: Mapping[int, int | str]
    ) -> Iterator[ImageProgram]:
        """Have the supervisor read some values and then write some, for which the machine stops."""
        self._open.saves |= saves
        if saves or (loads and self._used):
            yield self._close()
        self._open.loads |= loads

    def append(self, passage: Passage) -> Iterator[ImageProgram]:
        """A passage is cut only if no program could hold it. Register A outlasts a STOP."""
        for start in range(0, len(passage.words), self._room):
            words = passage.words[start : start + self._room]
            if self._used + len(words) > self._room:
                yield self._close()
            self._open.passages.append(Passage(passage.caption, words, passage.names))
            self._used += len(words)

    def finish(self, saves: Mapping[str, int]) -> ImageProgram:
        """The last program, after which these results are read."""
        self._open.saves |= saves
        self._open.saves.update(zip([WATCH], self._area.watch, strict=False))
        return self._close()


@lru_cache(maxsize=8192)
def instruction_cycles(word: int, inverting: int) -> int:
    """The cycles of a sound instruction, if the inverter takes `inverting`."""
    fields = INSTRUCTION.unpack(word)
    if word & OPCODE_MASK in (JUMP, STOP):
        return microprogram.cycles_of(microprogram.STOP_PHASES)
    mnemonic, prime = Mnemonic(fields["operation"]), PRIMES[fields["prime"]]
    return microprogram.cycles_of(
        microprogram.operand_phases(prime, _operands(fields))
        + microprogram.result_phases(mnemonic, prime, fields["result"], inverting)
    )


def _operands(fields: Mapping[str, int]) -> tuple[int, ...]:
    unary = fields["operation"] == Mnemonic.INV
    return (fields["operand1"],) if unary else (fields["operand1"], fields["operand2"])


def instruction_text(word: int, names: Mapping[int, str]) -> str:
    """An instruction as the thesis writes it, with @ before an address that has no name."""
    fields = INSTRUCTION.unpack(word)
    if word & OPCODE_MASK == STOP:
        return "STOP"
    if word & OPCODE_MASK == JUMP:
        return f"JUMP {fields['operand1']}"
    if fields["prime"] >= len(PRIMES):
        return "(undefined)"
    addresses = (*_operands(fields), fields["result"])
    shown = ("0" if at == REGISTER else names.get(at, f"@{at}") for at in addresses)
    return f"{Mnemonic(fields['operation']).name:4} {', '.join(shown)}"


def listing_line(address: int, word: int, text: str, remark: str = "") -> str:
    """One line of a listing."""
    return f"{address:3}  {word:08x}  {text:24}{remark and '; '}{remark}".rstrip()

"""The thesis's main memory: 512 words of 32 bits that hold both instructions and data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from hw.spec.fields import Layout
from hw.spec.units.nist_primes import PRIMES, WORD_BITS, NistPrime
from pynq_driver.curves import Curve, get_curve
from pynq_driver.errors import InvalidArgument, InvalidProgram

WORDS = 512
REGISTER = 0
"""As an address, the operand register, which holds the last instruction's result."""
INSTRUCTION = Layout(result=9, operand2=9, operand1=9, prime=3, operation=2)


class Operation(IntEnum):
    ADD = 0
    MULT = 1
    INV = 2
    SUB = 3


JUMP = INSTRUCTION.pack(operation=0b11, prime=0b110)
"""Its target goes in `operand1`."""
STOP = INSTRUCTION.pack(operation=0b11, prime=0b111)


def value_words(prime: NistPrime) -> int:
    return -(-prime.bits // WORD_BITS)


def read_value(words: Sequence[int], address: int, count: int) -> int:
    return sum(word << WORD_BITS * at for at, word in enumerate(words[address : address + count]))


def write_value(words: list[int], address: int, count: int, value: int) -> None:
    words[address : address + count] = [
        (value >> WORD_BITS * at) % (1 << WORD_BITS) for at in range(count)
    ]


def _parse(listing: str) -> list[tuple[Operation, list[str]]]:
    """Each line's operation, and the names of its operands and then its result."""
    lines = []
    for line in filter(str.strip, listing.splitlines()):
        mnemonic, *names = line.replace(",", " ").split() or [""]
        if mnemonic not in Operation.__members__:
            raise InvalidProgram(f"{line.strip()!r} is not one of ADD, SUB, MULT and INV")
        if len(names) != (wanted := 2 if mnemonic == "INV" else 3):
            raise InvalidProgram(f"{line.strip()!r} has {len(names)} addresses, not {wanted}")
        lines.append((Operation[mnemonic], names))
    return lines


@dataclass(frozen=True)
class Assembly:
    """An image for `Device.run_image`, and where its named values lie."""

    words: tuple[int, ...]
    addresses: Mapping[str, int]
    value_words: int

    def read(self, words: Sequence[int], name: str) -> int:
        """A named value, in the memory that a run gave back."""
        if name not in self.addresses:
            raise InvalidArgument(f"the listing has no value named {name!r}")
        return read_value(words, self.addresses[name], self.value_words)


def assemble(listing: str, curve: str | Curve, /, **values: int) -> Assembly:
    """The listing from address 1, then STOP, then its values. The name `0` is the register."""
    codes = {prime.value: code for code, prime in enumerate(PRIMES)}
    if (code := codes.get(get_curve(curve).p)) is None:
        raise InvalidProgram("an image works only modulo the five NIST primes")
    lines, count = _parse(listing), value_words(PRIMES[code])
    names = dict.fromkeys([*values, *(name for _, used in lines for name in used)])
    names.pop(str(REGISTER), None)
    first = len(lines) + 2
    if (needed := first + count * len(names)) > WORDS:
        raise InvalidProgram(f"the listing and its values need {needed} words, of {WORDS}")
    addresses = {name: first + count * index for index, name in enumerate(names)}

    words, known = [0] * WORDS, {*values, str(REGISTER)}
    for address, (operation, used) in enumerate(lines, start=1):
        if missing := [name for name in used[:-1] if name not in known]:
            raise InvalidProgram(f"instruction {address} reads {missing[0]}, which has no value")
        known.add(used[-1])
        *operands, result = (addresses.get(name, REGISTER) for name in used)
        fields = dict(zip(("operand1", "operand2"), operands, strict=False))
        words[address] = INSTRUCTION.pack(operation=operation, prime=code, result=result, **fields)
    words[first - 1] = STOP
    for name, value in values.items():
        if not 0 <= value < PRIMES[code].value:
            raise InvalidArgument(f"{name} must lie between 0 and p - 1")
        write_value(words, addresses[name], count, value)
    return Assembly(tuple(words), addresses, count)

"""Memory images: 512 words of 32 bits that hold both instructions and data."""

import operator
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from itertools import islice

from hw.spec.ananyi.instructions import (
    INSTRUCTION,
    JUMP,
    OPCODE_MASK,
    PRIME_CODES,
    REGISTER,
    STOP,
    WORDS,
    Mnemonic,
    read_value,
    value_words,
    write_value,
)
from hw.spec.units.nist_primes import PRIMES, WORD_BITS
from pynq_driver.common.arguments import as_integer
from pynq_driver.crypto.curves import Curve, get_curve
from pynq_driver.engine.ananyi.program import ImageProgram, instruction_text, listing_line
from pynq_driver.errors import InvalidArgument, InvalidProgram

_ADDRESSES = {"ADD": 3, "SUB": 3, "MULT": 3, "INV": 2, "JUMP": 1, "STOP": 0}


@dataclass(frozen=True, repr=False)
class Assembly:
    """An image for `Device.run_image`, and where its named values lie. Print it for a listing."""

    words: tuple[int, ...]
    addresses: Mapping[str, int]
    value_words: int

    def read(self, words: Sequence[int], name: str) -> int:
        """A named value, in the memory that a run gave back."""
        if name not in self.addresses:
            raise InvalidArgument(f"the listing has no value named {name!r}")
        return read_value(words, self.addresses[name], self.value_words)

    def __repr__(self) -> str:
        """The listing, so that a notebook shows that and not 512 words."""
        names = {address: name for name, address in self.addresses.items()}
        last_stop = max(at for at in range(1, min(names, default=WORDS)) if self.words[at] == STOP)
        return "\n".join(
            listing_line(at, word, instruction_text(word, names))
            for at, word in enumerate(self.words[1 : last_stop + 1], start=1)
        )


def assemble(listing: str, curve: str | Curve, /, **values: int) -> Assembly:
    """Make an image: the listing from address 1, then STOP, then its values.

    The name `0` is register A, JUMP takes an instruction's address, and `;` begins a comment.
    """
    if (code := PRIME_CODES.get(get_curve(curve).p)) is None:
        raise InvalidProgram("an image works only modulo the five NIST primes")
    lines, count = _parse(listing), value_words(PRIMES[code])
    used_names = (name for mnemonic, used in lines if mnemonic != "JUMP" for name in used)
    names = dict.fromkeys([*values, *used_names])
    names.pop(str(REGISTER), None)
    first = len(lines) + 2
    if (needed := first + count * len(names)) > WORDS:
        raise InvalidProgram(f"the listing and its values need {needed} words, of {WORDS}")
    addresses = {name: first + count * index for index, name in enumerate(names)}

    words = [0] * WORDS
    for address, (mnemonic, used) in enumerate([*lines, ("STOP", [])], start=1):
        if mnemonic == "STOP":
            words[address] = STOP
        elif mnemonic == "JUMP":
            if used[0] not in map(str, range(1, first)):
                raise InvalidProgram(
                    f"instruction {address} jumps to {used[0]}, which is not in 1..{first - 1}"
                )
            words[address] = JUMP | INSTRUCTION.pack(operand1=int(used[0]))
        else:
            *operands, result = (addresses.get(name, REGISTER) for name in used)
            fields = dict(zip(("operand1", "operand2"), operands, strict=False))
            words[address] = INSTRUCTION.pack(
                operation=Mnemonic[mnemonic], prime=code, result=result, **fields
            )
    _check_reads(lines, {*values, str(REGISTER)})
    for name, value in values.items():
        if not 0 <= (value := as_integer(name, value)) < PRIMES[code].value:
            raise InvalidArgument(f"{name} must lie between 0 and p - 1")
        write_value(words, addresses[name], count, value)
    return Assembly(tuple(words), addresses, count)


def _parse(listing: str) -> list[tuple[str, list[str]]]:
    """Each line's mnemonic, and the names of its operands and then its result."""
    lines = []
    for line in filter(None, (each.partition(";")[0].strip() for each in listing.splitlines())):
        mnemonic, *names = line.replace(",", " ").split() or [""]
        if (wanted := _ADDRESSES.get(mnemonic := mnemonic.upper())) is None:
            raise InvalidProgram(f"{line!r} is not one of {', '.join(_ADDRESSES)}")
        if len(names) != wanted:
            raise InvalidProgram(f"{line!r} has {len(names)} addresses, not {wanted}")
        lines.append((mnemonic, names))
    return lines


def _check_reads(lines: list[tuple[str, list[str]]], known: set[str]) -> None:
    """Follow the jumps, until the program stops or comes round."""
    ahead, address = dict(enumerate(lines, start=1)), 1
    while (line := ahead.pop(address, None)) and line[0] != "STOP":
        mnemonic, used = line
        if mnemonic == "JUMP":
            address = int(used[0])
            continue
        if missing := [name for name in used[:-1] if name not in known]:
            raise InvalidProgram(f"instruction {address} reads {missing[0]}, which has no value")
        known.add(used[-1])
        address += 1


def disassemble(image: Assembly | Iterable[int], *, entry: int = 1) -> str:
    """List an image's instructions in the order in which they run, each once, with their primes."""
    words, names = named_image(image)
    address, lines = checked_entry(entry), dict[int, str]()
    while address != REGISTER and address not in lines:
        word = words[address]
        fields = INSTRUCTION.unpack(word)
        computes = fields["prime"] < len(PRIMES)
        remark = f"P-{PRIMES[fields['prime']].bits}" if computes else ""
        lines[address] = listing_line(address, word, instruction_text(word, names), remark)
        if word & OPCODE_MASK == JUMP:
            address = fields["operand1"]
        elif computes:
            address = (address + 1) % WORDS
    return "\n".join(lines.values())


def named_image(
    image: Assembly | ImageProgram | Iterable[int],
) -> tuple[list[int], dict[int, str]]:
    """The 512 words of any kind of image, and the names that it has for addresses."""
    if isinstance(image, Assembly):
        return checked_words(image.words), {at: name for name, at in image.addresses.items()}
    if not isinstance(image, ImageProgram):
        return checked_words(image), {}
    if not image.first:
        raise InvalidProgram(
            "this program goes on from the memory that the one before it left: "
            "step_programs runs them in turn"
        )
    words = [0] * WORDS
    image.place(words, {})
    return words, {at: name for each in image.passages for at, name in each.names.items()}


def checked_words(image: Iterable[int]) -> list[int]:
    """A caller's image as all 512 words."""
    try:
        if isinstance(image, bytes | bytearray):
            raise TypeError
        words = list(map(operator.index, islice(image, WORDS + 1)))
    except TypeError:
        raise InvalidProgram("an image is a sequence of 32-bit integers") from None
    if len(words) > WORDS:
        length = len(image) if isinstance(image, Sized) else f"more than {WORDS}"
        raise InvalidProgram(f"the image has {length} words, and the memory holds {WORDS}")
    for address, word in enumerate(words):
        if word >> WORD_BITS:
            raise InvalidProgram(f"the word at address {address} is not an unsigned 32-bit one")
    return words + [0] * (WORDS - len(words))


def checked_entry(entry: int) -> int:
    """A caller's address for the first instruction."""
    if not REGISTER < (entry := as_integer("entry", entry)) < WORDS:
        raise InvalidProgram(
            f"the program reaches address {entry}: instructions lie in 1..{WORDS - 1}"
        )
    return entry


def checked_cycle_limit(cycle_limit: int) -> int:
    """A caller's limit on a run's cycles."""
    if (cycle_limit := as_integer("cycle_limit", cycle_limit)) < 1:
        raise InvalidArgument("cycle_limit must be at least 1")
    return cycle_limit

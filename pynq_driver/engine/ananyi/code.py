"""Orders a formula so that register A saves transfers, and gives its values their slots."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, zip_longest
from typing import NamedTuple

from hw.spec.ananyi.instructions import INSTRUCTION, PRIME_CODES, REGISTER, Mnemonic
from pynq_driver.engine.ananyi.formula import Formula, Term

_ZERO = Term(constant=0)
Aliases = tuple[int | None, ...]
"""For each result, the input that it replaces, if any."""


class Cubby(NamedTuple):
    """Room for a value, before it has an address. A constant's `number` is its value."""

    kind: str
    """One of input, result, constant and scratch."""
    number: int


class _Line(NamedTuple):
    mnemonic: Mnemonic
    operands: tuple[Cubby | None, ...]
    result: Cubby | None
    """None, here and as an operand, is register A."""


@dataclass(frozen=True, eq=False)
class ImageCode:
    """A formula's instructions, and the room that they need besides its inputs and results."""

    formula: Formula
    lines: tuple[_Line, ...]
    constants: tuple[int, ...]
    scratch: int

    def encode(
        self,
        inputs: Sequence[int],
        results: Sequence[int],
        constants: dict[int, int],
        scratch: Sequence[int],
    ) -> tuple[int, ...]:
        """The 32-bit instructions, for values at these addresses."""
        tables = {"input": inputs, "result": results, "constant": constants, "scratch": scratch}

        def address(cubby: Cubby | None) -> int:
            return REGISTER if cubby is None else tables[cubby.kind][cubby.number]  # type: ignore[index]

        return tuple(
            INSTRUCTION.pack(
                operation=mnemonic,
                prime=PRIME_CODES[self.formula.prime.value],
                result=address(result),
                **dict(zip(("operand1", "operand2"), map(address, operands), strict=False)),
            )
            for mnemonic, operands, result in self.lines
        )


@lru_cache(maxsize=1024)
def arrange(formula: Formula, aliases: Aliases = (), use_register: bool = True) -> ImageCode:
    """Make a formula's code. Without `use_register`, every value goes through the memory."""
    replaced = {
        index: formula.inputs[alias] for index, alias in enumerate(aliases) if alias is not None
    }
    order = _ordered(formula, replaced)
    readers: dict[Term, set[Term | None]] = defaultdict(set)
    for term in order:
        for operand in term.operands:
            readers[operand].add(term)
    for result in formula.results:
        readers[result].add(None)  # the caller

    homes = {term: Cubby("input", index) for index, term in enumerate(formula.inputs)}
    lines, last = [], None

    def source(term: Term) -> Cubby | None:
        if use_register and term is last:
            return None
        return homes[term] if term.constant is None else Cubby("constant", term.constant)

    for term, following in zip_longest(order, order[1:], fillvalue=_ZERO):
        operands = tuple(map(source, term.operands))
        for operand in term.operands:
            readers[operand].discard(term)
        index = formula.results.index(term) if None in readers[term] else None
        homes = {each: home for each, home in homes.items() if readers[each]}
        if index is not None and replaced.get(index) not in homes:
            homes[term] = Cubby("result", index)
        elif not use_register or readers[term] != {following}:
            free = (Cubby("scratch", number) for number in count())
            homes[term] = next(cubby for cubby in free if cubby not in homes.values())
        assert term.mnemonic is not None
        lines.append(_Line(term.mnemonic, operands, homes.get(term)))
        last = term

    # The machine has no move, so a result that is not yet in its place has zero added to it.
    for index, result in enumerate(formula.results):
        if homes.get(result) != Cubby("result", index) and result is not replaced.get(index):
            lines.append(
                _Line(Mnemonic.ADD, (source(result), source(_ZERO)), Cubby("result", index))
            )
            last = result

    used = {cubby for line in lines for cubby in (*line.operands, line.result) if cubby}
    constants = tuple(sorted(number for kind, number in used if kind == "constant"))
    return ImageCode(formula, tuple(lines), constants, sum(kind == "scratch" for kind, _ in used))


def _ordered(formula: Formula, replaced: dict[int, Term]) -> list[Term]:
    """Where it can, a term follows one of its operands, and replaces no input too early."""
    position = {term: index for index, term in enumerate(formula.terms)}
    overwrites = {formula.results[index]: term for index, term in replaced.items()}
    readers: dict[Term, set[Term]] = defaultdict(set)
    awaited = {term: set(term.operands) & position.keys() for term in formula.terms}
    for term in formula.terms:
        for operand in term.operands:
            readers[operand].add(term)
    ready, order = {term for term in formula.terms if not awaited[term]}, list[Term]()

    def cost(term: Term) -> tuple[bool, bool, int]:
        too_early = term in overwrites and bool(readers[overwrites[term]] - {term})
        return too_early, not order or order[-1] not in term.operands, position[term]

    while ready:
        order.append(term := min(ready, key=cost))
        ready.remove(term)
        for operand in term.operands:
            readers[operand].discard(term)
        for reader in readers[term]:
            awaited[reader].discard(term)
            if not awaited[reader]:
                ready.add(reader)
    return order

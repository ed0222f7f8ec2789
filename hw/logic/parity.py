"""One parity bit for each stored word. It is even, so that a memory of zeros is sound."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from amaranth import Cat, Module, Value

from hw.logic.pipeline import register

CHECK_CYCLES = 2
_WORDS_TO_A_FLAG = 6
_LUT_INPUTS = 6
"""A register after the first level of LUTs keeps synthesis from wasting their inputs."""


def with_parity(word: Value) -> Value:
    """Give the word with its parity bit on top."""
    return Cat(word, word.xor())


def parity_error(m: Module, words: Sequence[Value], name: str) -> Value:
    """Say whether any of the words, with its parity bit, was wrong CHECK_CYCLES earlier."""
    wrong = []
    for word in words:
        parts = (word[start : start + _LUT_INPUTS] for start in range(0, len(word), _LUT_INPUTS))
        wrong.append(register(m, Cat(part.xor() for part in parts), f"{name}_parities").xor())
    groups = range(0, len(wrong), _WORDS_TO_A_FLAG)
    flags = Cat(Cat(wrong[first : first + _WORDS_TO_A_FLAG]).any() for first in groups)
    return register(m, flags, f"{name}_wrong").any()


def low_parities(m: Module, value: Value, widths: Iterable[int], name: str) -> dict[int, Value]:
    """For each width, the parity of so many low bits of the value, CHECK_CYCLES later."""
    widths = sorted(set(widths))
    cuts = [
        start for first, end in pairwise([0, *widths]) for start in range(first, end, _LUT_INPUTS)
    ]
    parts = Cat(value[start:end].xor() for start, end in pairwise([*cuts, widths[-1]]))
    held = register(m, parts, f"{name}_parts")
    return {
        width: register(m, held[: sum(cut < width for cut in cuts)].xor(), f"{name}_parity")
        for width in widths
    }

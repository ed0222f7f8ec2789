"""One parity bit for each stored word. It is even, so that a memory of zeros is sound."""

from collections.abc import Sequence

from amaranth import Cat, Module, Value

from hw.logic.pipeline import register

CHECK_CYCLES = 2
_WORDS_TO_A_FLAG = 6


def with_parity(word: Value) -> Value:
    """Give the word with its parity bit on top."""
    return Cat(word, word.xor())


def parity_error(m: Module, words: Sequence[Value], name: str, bits_at_once: int = 18) -> Value:
    """Say whether any of the words, with its parity bit, was wrong CHECK_CYCLES earlier."""
    wrong = []
    for word in words:
        parts = (word[start : start + bits_at_once] for start in range(0, len(word), bits_at_once))
        wrong.append(register(m, Cat(part.xor() for part in parts), f"{name}_parities").xor())
    groups = range(0, len(wrong), _WORDS_TO_A_FLAG)
    flags = Cat(Cat(wrong[first : first + _WORDS_TO_A_FLAG]).any() for first in groups)
    return register(m, flags, f"{name}_wrong").any()

"""What a core runs in place of an operation that it has no unit for. Each takes constant time.

The compiler lowers them in line, so their values stay as the core holds them.
"""

from pynq_driver.compiler.language import Element, Field, Word, repeat, select, trace, unconverted
from pynq_driver.compiler.routine import Routine


def power(p: int, bits: int) -> Routine:
    """An element to the power of a word of `bits` bits. With p - 2, this is Fermat's inverse."""

    def formula(word: Word, exponent: Word) -> tuple[Element]:
        base = unconverted(word, p)

        def step(total: Element) -> tuple[Element]:
            square = total * total
            return (select(exponent.digit(1, step=1), square * base, square),)

        return (repeat(bits, step, Field(p)(1))[0],)

    return trace(formula, name="power", inputs=2, bits=bits, secret=False)


def residue_by_doubling(p: int, bits: int) -> Routine:
    """A word of `bits` bits modulo p, by additions alone."""

    def formula(word: Word) -> tuple[Element]:
        def step(total: Element) -> tuple[Element]:
            return (total + total + unconverted(word.digit(1, step=1), p),)

        return (repeat(bits, step, Field(p)(0))[0],)

    return trace(formula, name="residue", inputs=1, bits=bits, secret=False)

"""What a core runs in place of an operation that it lacks, or can share. Each takes constant time.

The compiler lowers them in line, so their values stay as the core holds them.
"""

from hw.spec.isa import PEER_IMMEDIATE
from pynq_driver.engine.compiler.language import (
    Element,
    Field,
    Word,
    fault_unless,
    of_peer,
    repeat,
    select,
    trace,
    unconverted,
)
from pynq_driver.engine.compiler.routine import CORRUPT, Routine

_EVERY = (1 << PEER_IMMEDIATE.widths["keep"]) - 1


def power(p: int, bits: int) -> Routine:
    """An element to the power of a word of `bits` bits. With p - 2, this is Fermat's inverse."""

    def formula(word: Word, exponent: Word) -> tuple[Element]:
        base = unconverted(word, p)

        def step(total: Element) -> tuple[Element]:
            square = total * total
            return (select(exponent.digit(1, step=1), square * base, square),)

        return (repeat(bits, step, Field(p)(1))[0],)

    return trace(formula, name="power", inputs=2, bits=bits, secret=False)


def group_products(p: int, contexts: int) -> Routine:
    """For Montgomery's trick: the product of an element over a group of jobs, and over the others.

    Blocks of contexts double in size, and each takes in the product of its neighbour. A zero
    counts as one, so that it spoils no other job, and its own second product is zero.
    """

    def formula(word: Word) -> tuple[Element, Element]:
        own, zero, one = unconverted(word, p), Field(p)(0), Field(p)(1)
        is_zero = own.is_zero()
        total, others = select(is_zero, one, own), select(is_zero, zero, one)
        for level in range((contexts - 1).bit_length()):
            # A group fills its contexts from the first, so a block with any job has one there.
            neighbour = of_peer(total, one, keep=_EVERY >> level << level, flip=1 << level)
            total, others = total * neighbour, others * neighbour
        return total, others

    return trace(formula, name="group", inputs=1, bits=p.bit_length(), secret=False)


def own_inverse(p: int) -> Routine:
    """An element's inverse, from the other jobs' product and the group's inverse in context 0.

    It has passed through other jobs' registers, so each job checks it against its own element.
    """

    def formula(*words: Word) -> tuple[Element]:
        own, others, taken = (unconverted(word, p) for word in words)
        inverse = of_peer(taken, taken, keep=0, flip=0) * others
        fault_unless(own.is_zero() & inverse.is_zero() | (inverse * own).equals(1), CORRUPT)
        return (inverse,)

    return trace(formula, name="inverse", inputs=3, bits=p.bit_length(), secret=False)


def residue_by_doubling(p: int, bits: int) -> Routine:
    """A word of `bits` bits modulo p, by additions alone."""

    def formula(word: Word) -> tuple[Element]:
        def step(total: Element) -> tuple[Element]:
            return (total + total + unconverted(word.digit(1, step=1), p),)

        return (repeat(bits, step, Field(p)(0))[0],)

    return trace(formula, name="residue", inputs=1, bits=bits, secret=False)

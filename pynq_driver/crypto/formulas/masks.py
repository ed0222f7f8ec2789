"""Masks: random factors that cancel, so that a job's values differ from run to run."""

from pynq_driver.engine.compiler.language import Element, Field, Word, select

_NEVER_ZERO_FROM = 1 << 128
"""In a field of this size, a random element is not zero. If it were, the job would fault."""


def mask_in(field: Field, random: Word | None) -> Element:
    """Make a mask that is not zero from a random word. Without one, the mask is 1."""
    if random is None or field.binary:
        return field(1)
    mask = field(random)
    return mask if field.size >= _NEVER_ZERO_FROM else select(mask.is_zero(), field(1), mask)

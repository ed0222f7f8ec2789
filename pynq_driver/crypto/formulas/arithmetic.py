"""One field operation as a job."""

import operator
from functools import lru_cache

from pynq_driver.engine.compiler.graph import Kind
from pynq_driver.engine.compiler.language import Element, Field, Word, trace
from pynq_driver.engine.compiler.routine import Routine

_OPERATORS = {
    Kind.ADD: operator.add,
    Kind.SUB: operator.sub,
    Kind.MUL: operator.mul,
    Kind.DIVIDE: operator.truediv,
}
INVERSIONS = ("unit", "fermat")


def invert(element: Element, inversion: str) -> Element:
    """Invert by the core's "unit", or by "fermat". Zero gives zero."""
    return element ** (element.field.size - 2) if inversion == "fermat" else element.inverse()


@lru_cache(maxsize=256)
def field_operation(kind: Kind, p: int, inversion: str = "unit") -> Routine:
    """ADD, SUB, MUL, DIVIDE or INVERT, on residues modulo p."""

    def job(*words: Word) -> list[Word]:
        operands = [Field(p)(word) for word in words]
        if kind is Kind.INVERT:
            return [invert(operands[0], inversion).residue()]
        return [_OPERATORS[kind](*operands).residue()]

    inputs = 1 if kind is Kind.INVERT else 2
    return trace(job, name=kind.name, inputs=inputs, bits=p.bit_length(), secret=False)

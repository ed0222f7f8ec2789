"""The five published designs' own programs.

Each module has the `multiply` that its core's `scalar_method` names, and may have a `combine`.
"""

from importlib import import_module

from pynq_driver.common.named_cores import PAPERS
from pynq_driver.crypto.schemes.assisted import Multiplication
from pynq_driver.errors import InvalidProgram


def multiplication_of(scalar_method: str) -> Multiplication:
    """Load the point multiplication of the paper that a core names."""
    if scalar_method not in PAPERS:
        raise InvalidProgram(
            f"scalar_method is {scalar_method!r}: choose None, or from {', '.join(PAPERS)}"
        )
    paper = import_module(f"pynq_driver.papers.{scalar_method}")
    return Multiplication(paper.multiply, getattr(paper, "combine", None))

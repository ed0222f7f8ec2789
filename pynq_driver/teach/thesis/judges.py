"""The judges of the exercises in notebook 11. They run answers on the model."""

import re
from collections.abc import Callable
from typing import Any

from pynq_driver.crypto.curves import get_curve
from pynq_driver.errors import Error
from pynq_driver.papers.ananyi import assemble, step_image
from pynq_driver.teach.exercises import Unanswered, Wrong, exercise, shown, whole

_CURVE = "P-192"
_CYCLE_LIMIT = 100_000


def _cycles(listing: Any, names: str, expected: Callable[..., int] | None = None) -> int:
    """The cycles of a student's listing, if it leaves in Z what is expected."""
    if not isinstance(listing, str):
        raise Wrong(f"The answer must be the listing's text itself, not {type(listing).__name__}.")
    if "..." in re.sub(";.*", "", listing):
        raise Unanswered
    curve = get_curve(_CURVE)
    for seed in (3, *curve.generator):
        values = {name: pow(seed, index + 2, curve.p) for index, name in enumerate(names.split())}
        try:
            image = assemble(listing, curve, **values)
            *_, last = step_image(image, cycle_limit=_CYCLE_LIMIT)
            found = image.read(last.words, "Z")
        except Error as error:
            raise Wrong(f"The image fails: {error}.") from error
        if expected and found != (wanted := expected(*values.values()) % curve.p):
            given = ", ".join(f"{name} = {value}" for name, value in values.items())
            raise Wrong(f"For {given} it leaves {found} in Z, and it should leave {wanted}.")
    return last.cycle + last.cycles


@exercise("11.1", "Subtract twice, invert the difference of the x's, and multiply.")
def _slope(listing: Any) -> None:
    p = get_curve(_CURVE).p
    _cycles(listing, "X1 Y1 X2 Y2", lambda x1, y1, x2, y2: (y2 - y1) * pow(x2 - x1, -1, p))


@exercise("11.2", "Add up fetch and decode, the read, the product and the write.")
def _one_product(through_memory: Any, in_register: Any) -> None:
    def cost(line: str) -> int:
        return _cycles(f"ADD X, X, Z\n{line}", "X") - _cycles("ADD X, X, Z", "X")

    for line, answer in (("MULT X, X, Z", through_memory), ("MULT 0, 0, 0", in_register)):
        if whole(answer) != (cycles := cost(line)):
            more = "more" if cycles > answer else "fewer"
            raise Wrong(f"{line} does not take {shown(answer)} cycles, but {more}.")


@exercise("11.3", "Square twice, and write to the memory only what is needed later.")
def _fifth_power(listing: Any) -> str:
    best = _cycles("MULT X, X, 0\nMULT 0, 0, 0\nMULT 0, X, Z", "X")
    if (taken := _cycles(listing, "X", lambda x: x**5)) > best:
        raise Wrong(f"The result is right, but it takes {taken} cycles, and {best} are enough.")
    return f"It takes {taken} cycles."

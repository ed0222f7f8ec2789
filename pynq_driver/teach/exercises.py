"""Exercises that check themselves. A blank is `...`, and never stops a notebook."""

import dis
import numbers
import runpy
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, TypeVar

from pynq_driver.errors import InvalidArgument
from pynq_driver.teach.figure import BLUE, GREEN, GREY, RED

_Judge = TypeVar("_Judge", bound=Callable[..., str | None])
_STATES = {
    "correct": ("correct", GREEN),
    "wrong": ("not right yet", RED),
    "unanswered": ("not answered yet", GREY),
    "handed in": ("handed in", BLUE),
}
_MOST_STEPS = 5_000_000
_LONGEST_SHOWN = 120

JUDGES: dict[str, tuple[Callable[..., str | None], str]] = {}
"""Each exercise's judge and hint, by its number."""
LISTENERS: list[Callable[["Verdict"], None]] = []
"""Each is told of every verdict. Grading collects the marks in this way."""


class Unanswered(Exception):
    """The answer still has a blank."""


class Wrong(Exception):
    """Raised by a judge, with a sentence that says what is wrong with the answer."""


class _Endless(BaseException):
    """Stops a student's function. No `except Exception` of theirs can catch it."""


@dataclass(frozen=True, repr=False)
class Verdict:
    """What `check` found. Only a correct one is true.

    Its `state` is "correct", "wrong" or "unanswered", or from `hand_in` also "handed in".
    """

    exercise: str
    state: str
    message: str

    def __bool__(self) -> bool:
        return self.state == "correct"

    def __repr__(self) -> str:
        return f"Exercise {self.exercise}: {_STATES[self.state][0]}. {self.message}".rstrip()

    def _repr_html_(self) -> str:
        words, colour = _STATES[self.state]
        # The class keeps Jupyter from reading a student's dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore" style="border-left:4px solid {colour};padding:4px 10px">'
            f"<b>Exercise {escape(self.exercise)}: {words}.</b> {escape(self.message)}</div>"
        )


def exercise(number: str, hint: str = "") -> Callable[[_Judge], _Judge]:
    """Make the decorated function the judge of an exercise.

    It takes the answers, raises `Wrong` for a wrong one, and may return a remark for a right one.
    """
    if callable(number):
        raise InvalidArgument('the decorator needs a number: write @teach.exercise("A.1")')

    def register(judge: _Judge) -> _Judge:
        JUDGES[str(number)] = judge, hint
        return judge

    return register


def load_exercises(files: Sequence[Path]) -> None:
    """Run a lecturer's files, which register their judges with `exercise`."""
    for file in files:
        before = dict(JUDGES)
        try:
            runpy.run_path(str(file))
        except (Exception, SystemExit) as error:
            raise InvalidArgument(f"{file} fails with {type(error).__name__}: {error}") from error
        if before == JUDGES:
            raise InvalidArgument(f"{file} has no judge: decorate one with @teach.exercise(...)")


def check(number: str, *answers: Any) -> Verdict:
    """Judge the answer to a notebook's exercise, such as "2.1"."""
    if (number := str(number)) not in JUDGES:
        known = ", ".join(sorted(JUDGES, key=in_course_order))
        raise InvalidArgument(f"no exercise {number}: choose {known}")
    verdict = _judged(number, answers)
    for listener in LISTENERS:
        listener(verdict)
    return verdict


def hand_in(number: str, *answers: Any) -> Verdict:
    """Give the answer to an exercise whose judge only the lecturer has, for `pynq-ecc grade`."""
    if str(number) in JUDGES:
        return check(number, *answers)
    if _is_blank(answers):
        return _unanswered(str(number))
    return Verdict(str(number), "handed in", "It will be judged when the notebook is graded.")


def in_course_order(number: str) -> list[str]:
    """A key for sorting, by which 10.1 follows 9.3."""
    return [part.zfill(9) if part.isdigit() else part for part in number.split(".")]


def call(function: Any, *arguments: Any, given: str | None = None) -> Any:
    """Call a student's function, for a judge. If it raises or does not end, that is `Wrong`.

    `given` describes the arguments in a message, in place of their values.
    """
    if not callable(function):
        raise Wrong("The answer must be the function itself, without brackets after its name.")
    given = given or ", ".join(map(shown, arguments))
    try:
        with _limited(function):
            result = function(*arguments)
    except _Endless:
        raise Wrong(f"Given {given}, it does not stop: is a loop endless?") from None
    except Wrong:
        raise
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {str(error)[: 2 * _LONGEST_SHOWN].rstrip('.')}"
        raise Wrong(f"Given {given}, it raised {cause}.") from error
    if _is_blank(result):
        raise Unanswered
    return result


def expect(found: Any, wanted: Any, given: str, *, modulus: int | None = None) -> None:
    """Raise `Wrong` unless a result is as wanted, with both values and the likely slip.

    `given` says what it is the result for. A list and a tuple count alike.
    """
    parts, wanted_parts = _parts(found), _parts(wanted)
    alike = len(parts) == len(wanted_parts) and _is_several(found) == _is_several(wanted)
    if alike and all(map(_same, parts, wanted_parts)):
        return
    slip = next(filter(None, map(type_slip, parts, wanted_parts)), "")
    if alike and modulus and all(map(is_whole, [*parts, *wanted_parts])):
        pairs = zip(parts, wanted_parts, strict=True)
        if not any((one - other) % modulus for one, other in pairs):
            slip = f" That is right modulo {shown(modulus)}, but it must be reduced."
    raise Wrong(f"For {given} it gives {shown(found)}, and it should give {shown(wanted)}.{slip}")


def whole(value: Any, name: str = "The answer") -> int:
    """The value as an integer, or `Wrong` with the likely slip."""
    if not is_whole(value):
        raise Wrong(f"{name} must be a whole number, and is {shown(value)}.{type_slip(value, 0)}")
    return int(value)


def real(value: Any) -> float:
    """The value as a number, or `Wrong` with the likely slip."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise Wrong(f"The answer must be a number, and is {shown(value)}.{type_slip(value, 0)}")
    return float(value)


def is_whole(value: Any) -> bool:
    """Whether a value is an integer, and not a bool."""
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def type_slip(found: Any, wanted: Any) -> str:
    """A sentence on how a value of the wrong type usually comes about, or nothing."""
    if found is None and wanted is not None:
        return " Is a return missing?"
    if isinstance(found, str) and not isinstance(wanted, str):
        return " That is text: leave out the quotes."
    if isinstance(found, float) and is_whole(wanted):
        return " That is a float, which / gives: // divides whole numbers."
    return ""


def shown(value: Any) -> str:
    """A value for a message, cut to a length that can be read."""
    if is_whole(value) and abs(value) >> 2 * _LONGEST_SHOWN + 20:
        return f"a number of {int(value).bit_length()} bits"
    text = str(value) if is_whole(value) else repr(value)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…"


def _judged(number: str, answers: tuple[Any, ...]) -> Verdict:
    judge, hint = JUDGES[number]
    try:
        if _is_blank(answers):
            raise Unanswered
        return Verdict(number, "correct", judge(*answers) or "")
    except Unanswered:
        return _unanswered(number)
    except Wrong as error:
        reason = str(error)
    except Exception as error:  # An answer may be anything, so a judge may fail in any way.
        reason = f"The answer could not be used ({type(error).__name__}: {error})."
    codes = [code for each in answers if (code := getattr(each, "__code__", None))]
    if "^" not in hint and any(map(_uses_xor, codes)):
        reason += " In Python, ^ is not a power: write ** for that."
    return Verdict(number, "wrong", f"{reason} Hint: {hint}" if hint else reason)


def _unanswered(number: str) -> Verdict:
    return Verdict(number, "unanswered", "Replace each ... and run the cell again.")


@contextmanager
def _limited(function: Any) -> Iterator[None]:
    """Count the bytecode steps in the function's notebook, which unlike time are repeatable.

    Counting lines would miss a loop that stays on one line.
    """
    notebook, steps = getattr(function, "__globals__", None), 0

    def count(frame: FrameType, _event: str, _argument: Any) -> Any:
        nonlocal steps
        if (steps := steps + 1) > _MOST_STEPS:
            raise _Endless
        return count

    def enter(frame: FrameType, _event: str, _argument: Any) -> Any:
        # A partial or an object names no globals, but a notebook's code runs as __main__.
        if frame.f_globals is not notebook and frame.f_globals.get("__name__") != "__main__":
            return None
        frame.f_trace_opcodes = True
        return count

    earlier = sys.gettrace()
    # Python 3.12 gives no such events unless a frame has asked before the tracing starts.
    sys._getframe().f_trace_opcodes = True
    sys.settrace(enter)
    try:
        yield
    finally:
        sys.settrace(earlier)


def _uses_xor(code: CodeType) -> bool:
    return any(
        each.opname == "BINARY_XOR" or (each.opname, each.argrepr) == ("BINARY_OP", "^")
        for each in dis.get_instructions(code)
    )


def _is_several(value: Any) -> bool:
    return isinstance(value, tuple | list)


def _parts(value: Any) -> list[Any]:
    return list(value) if _is_several(value) else [value]


def _same(found: Any, wanted: Any) -> bool:
    """Python's own == would take 4.0 for 4, and 1 for True."""
    if is_whole(wanted):
        return is_whole(found) and found == wanted
    return found is wanted if isinstance(wanted, bool | None) else bool(found == wanted)


def _is_blank(answer: Any) -> bool:
    if isinstance(answer, dict):
        answer = list(answer.values())
    if isinstance(answer, tuple | list | set):
        return any(_is_blank(part) for part in answer)
    return answer is ...

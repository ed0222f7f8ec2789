"""Exercises that check themselves. A blank is `...`, and never stops a notebook."""

from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import Any, TypeVar

from pynq_driver.errors import InvalidArgument
from pynq_driver.teach.figure import GREEN, GREY, RED

_Judge = TypeVar("_Judge", bound=Callable[..., str | None])
_EXERCISES: dict[str, tuple[Callable[..., str | None], str]] = {}
_STATES = {
    "correct": ("correct", GREEN),
    "wrong": ("not right yet", RED),
    "unanswered": ("not answered yet", GREY),
}


class Unanswered(Exception):
    """The answer still has a blank."""


class Wrong(Exception):
    """Says what is wrong with the answer, without giving the right one."""


@dataclass(frozen=True, repr=False)
class Verdict:
    """Its `state` is "correct", "wrong" or "unanswered". Only a correct one is true."""

    exercise: str
    state: str
    message: str

    def __bool__(self) -> bool:
        return self.state == "correct"

    def __repr__(self) -> str:
        return f"Exercise {self.exercise}: {_STATES[self.state][0]}. {self.message}".rstrip()

    def _repr_html_(self) -> str:
        words, colour = _STATES[self.state]
        return (
            f'<div style="border-left:4px solid {colour};padding:4px 10px">'
            f"<b>Exercise {self.exercise}: {words}.</b> {escape(self.message)}</div>"
        )


def exercise(number: str, hint: str) -> Callable[[_Judge], _Judge]:
    """Registers a judge. It raises `Wrong` or `Unanswered`, and may return a remark."""

    def register(judge: _Judge) -> _Judge:
        _EXERCISES[number] = judge, hint
        return judge

    return register


def call(function: Any, *arguments: Any) -> Any:
    """What a student's function gives."""
    if not callable(function):
        raise Wrong("The answer must be the function itself, without brackets after its name.")
    try:
        result = function(*arguments)
    except Exception as error:
        given = ", ".join(map(repr, arguments))
        raise Wrong(f"Given {given}, it raised {type(error).__name__}: {error}.") from error
    if _is_blank(result):
        raise Unanswered
    return result


def check(number: str, *answers: Any) -> Verdict:
    """Judges the answer to a notebook's exercise, such as "2.1"."""
    number = str(number)
    if number not in _EXERCISES:
        raise InvalidArgument(f"no exercise {number}: choose {', '.join(sorted(_EXERCISES))}")
    judge, hint = _EXERCISES[number]
    try:
        if _is_blank(answers):
            raise Unanswered
        return Verdict(number, "correct", judge(*answers) or "")
    except Unanswered:
        return Verdict(number, "unanswered", "Replace each ... and run the cell again.")
    except Wrong as error:
        reason = str(error)
    except Exception as error:  # An answer may be anything, so a judge may fail in any way.
        reason = f"The answer could not be used ({type(error).__name__}: {error})."
    return Verdict(number, "wrong", f"{reason} Hint: {hint}")


def _is_blank(answer: Any) -> bool:
    if isinstance(answer, dict):
        answer = list(answer.values())
    if isinstance(answer, tuple | list | set):
        return any(_is_blank(part) for part in answer)
    return answer is ...

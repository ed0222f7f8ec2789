"""The function that `@program` is tracing."""

from contextvars import ContextVar
from typing import Any, NamedTuple

from pynq_driver.engine.compiler.language import Element, Field, Word
from pynq_driver.errors import InvalidProgram


class Scope(NamedTuple):
    """What its plain integers become, and where its masks come from."""

    field: Field
    random: Word | None
    """A word that the host draws for each job. Only a secret program has one."""


SCOPE: ContextVar[Scope] = ContextVar("scope")


def scope() -> Scope:
    """Give the scope of the function that is being traced."""
    if (found := SCOPE.get(None)) is None:
        raise InvalidProgram("this belongs inside a function decorated with @program")
    return found


def traced(value: Any, like: Any = None) -> Any:
    """Make a Python integer a constant: of the same kind as `like`, or else an element."""
    if isinstance(value, Word | Element):
        return value
    field = like.field if isinstance(like, Element) else scope().field
    return Word.constant(value) if isinstance(like, Word) else field(value)


def as_flag(flag: Any) -> Word:
    """Check that a value can be a flag."""
    if not isinstance(flag, Word):
        raise InvalidProgram(f"a flag is a Word, such as x == 0, not {type(flag).__name__}")
    return flag

"""A `with` block whose end no Ctrl-C can skip."""

import io
from collections.abc import Generator
from typing import Generic, TypeVar

_Value = TypeVar("_Value")


class SafeContext(io.IOBase, Generic[_Value]):
    """Runs a generator to its `yield` on entry, and closes it on exit.

    `contextmanager` leaves through Python code. An interrupt there skips the generator's end, and
    a notebook's traceback then keeps it alive, with whatever lock it holds. `IOBase` leaves by
    calling `close` from C, and also does so if it is dropped.
    """

    def __init__(self, steps: Generator[_Value, None, None]) -> None:
        self._steps = steps
        self.close = steps.close  # type: ignore[method-assign]

    def __enter__(self) -> _Value:  # type: ignore[override]
        try:
            return next(self._steps)
        except BaseException:
            self.close()
            raise

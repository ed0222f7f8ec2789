"""A VCD file of either simulator, as the values that its signals have in each cycle.

pyvcd's reader refuses the names that Amaranth gives to unnamed signals, such as `$signal`.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import NamedTuple

from pynq_driver.errors import InvalidArgument

Value = int | str
"""Amaranth records a member of an enumeration by its name."""


class _Variable(NamedTuple):
    code: str
    is_wire: bool
    width: int


class Recording:
    """A signal is named by the end of its path, such as `sequencer.issue__valid`."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines
        self._variables: dict[str, _Variable] = {}
        scopes = [""]
        for line in lines:
            match line.split():
                case ["$scope", _, name, "$end"]:
                    scopes.append(name)
                case ["$upscope", "$end"]:
                    del scopes[-1:]
                case ["$var", kind, size, code, name, *_]:
                    path = ".".join([*scopes, name.lstrip("\\")])
                    self._variables[path] = _Variable(
                        code, size == "1" and kind != "string", int(size)
                    )
                case ["$enddefinitions", *_]:
                    return

    def has(self, name: str) -> bool:
        return bool(self._named(name))

    def is_wire(self, name: str) -> bool:
        return self._variable(name).is_wire

    def width(self, name: str) -> int:
        return self._variable(name).width

    def cycles(self, names: list[str]) -> Iterator[dict[str, Value]]:
        """The values just before each rising edge of the clock."""
        codes = {name: self._variable(name).code for name in names}
        clock = next(iter(self._named("clk").values())).code
        now: dict[str, Value] = dict.fromkeys([clock, *codes.values()], 0)
        before = dict(now)
        for line in self._lines:
            kind, value, code = line[0], line[0], line[1:].strip()
            if kind in "bs":
                value, _, code = line[1:].strip().partition(" ")
            if kind == "#":
                before = dict(now)
            elif kind in "01bs" and code in now:
                now[code] = value if kind == "s" or value.strip("01") else int(value or "0", 2)
                if code == clock and now[code] == 1:
                    yield {name: before[code] for name, code in codes.items()}

    def _named(self, name: str) -> dict[str, _Variable]:
        return {path: each for path, each in self._variables.items() if path.endswith(f".{name}")}

    def _variable(self, name: str) -> _Variable:
        found = self._named(name)
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        depth = str(name).count(".") + 1 + bool(found)
        names = sorted({".".join(path.split(".")[-depth:]) for path in found or self._variables})
        if found:
            raise InvalidArgument(f"{name} could be any of {', '.join(names)}")
        close = " or ".join(get_close_matches(str(name), names))
        raise InvalidArgument(f"no signal is named {name}" + (close and f": is it {close}?"))


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[Recording]:
    """Open a recorded waveform."""
    try:
        with open(path, encoding="ascii", errors="replace") as file:
            if not (recording := Recording(file)).has("clk"):
                raise InvalidArgument(f"{path} is not the VCD file of a core or a unit")
            yield recording
    except OSError as error:
        raise InvalidArgument(f"cannot read {path}: {error.strerror}") from None

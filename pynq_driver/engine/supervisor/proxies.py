"""Buses that stand in for the core's own: one that times it, and one that refuses it."""

from collections.abc import Callable
from typing import Any, NoReturn

from pynq_driver.engine.backends.bus import Bus, Words
from pynq_driver.engine.supervisor.account import Tally, host_clock
from pynq_driver.errors import HardwareError


class RevokedBus:
    """In place of a bus that must no longer be touched."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def _refuse(self, *_: object) -> NoReturn:
        raise HardwareError(self._reason)

    read = read_word = write = write_word = pause = _refuse
    check_overlay = check_clock = lose_overlay = _refuse


class TimedBus:
    """A bus that adds the host's time in each access to a tally."""

    def __init__(self, bus: Bus, tally: Tally) -> None:
        self._bus, self._tally = bus, tally
        self.check_overlay, self.check_clock = bus.check_overlay, bus.check_clock
        self.lose_overlay = bus.lose_overlay

    def _time(self, account: str, access: Callable[..., Any], *arguments: Any) -> Any:
        began = host_clock()
        result = access(*arguments)
        setattr(self._tally, account, getattr(self._tally, account) + host_clock() - began)
        return result

    def read(self, offset: int, count: int) -> Words:
        return self._time("reading", self._bus.read, offset, count)

    def read_word(self, offset: int) -> int:
        return self._time("reading", self._bus.read_word, offset)

    def write(self, offset: int, words: Words) -> None:
        self._time("writing", self._bus.write, offset, words)

    def write_word(self, offset: int, word: int) -> None:
        self._time("writing", self._bus.write_word, offset, word)

    def pause(self, cycles: int) -> None:
        self._time("pausing", self._bus.pause, cycles)

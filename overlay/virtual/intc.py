"""A model of the AXI interrupt controller, with level-sensitive inputs."""

from collections.abc import Callable, Sequence

import numpy as np

from overlay.intc import MASTER_ON, IntcRegister
from overlay.simulator.simulator import Words


class Intc:
    """An input is latched until it is acknowledged, and again at once if it is still high."""

    def __init__(self, inputs: Callable[[], int]) -> None:
        self._inputs = inputs
        self._status = self._enabled = self._master = 0

    @property
    def output(self) -> bool:
        self._sample()
        return bool(self._master & 1 and self._status & self._enabled)

    def read(self, offset: int, count: int) -> Words:
        self._sample()
        values: dict[int, int] = {
            IntcRegister.STATUS: self._status,
            IntcRegister.PENDING: self._status & self._enabled,
            IntcRegister.ENABLE: self._enabled,
            IntcRegister.MASTER_ENABLE: self._master,
        }
        return np.array([values.get(offset + 4 * word, 0) for word in range(count)], np.uint32)

    def write(self, offset: int, words: "Words | Sequence[int]") -> None:
        self._sample()
        for position, word in enumerate(words):
            value = int(word)
            match offset + 4 * position:
                case IntcRegister.ENABLE:
                    self._enabled = value
                case IntcRegister.ACKNOWLEDGE:
                    self._status &= ~value
                case IntcRegister.SET_ENABLE:
                    self._enabled |= value
                case IntcRegister.CLEAR_ENABLE:
                    self._enabled &= ~value
                case IntcRegister.MASTER_ENABLE:
                    # The hardware inputs cannot be turned off again.
                    self._master = value & MASTER_ON | self._master & 2

    def _sample(self) -> None:
        if self._master & 2:
            self._status |= self._inputs()

"""A simulator that repeats a recorded run at no cost, and simulates only what a flip changes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from overlay.simulator.simulator import Checkpoint, Simulator, Words

SHARED_WORDS = 4096
"""The host's buffers must lie within so many words at the start of the memory."""


class _State(NamedTuple):
    design: Checkpoint
    memory: bytes
    cycle: int


class _Step(NamedTuple):
    """An access or a stretch of waiting."""

    request: tuple[Any, ...]
    """What the host asked for, and what it had put in the memory."""
    answer: Any
    end: _State


class ReplayingSimulator(Simulator):
    """Once rewound, it answers from its record for as long as the host repeats itself.

    From the step in which a flip is due, it simulates. It goes back to the record as soon as
    its whole state is that of the record again, so the host cannot tell it from a `Simulator`.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.on_record = False
        """Whether its state is one that was recorded. The design is then not kept up to date."""
        self._steps: list[_Step] = []
        self._next = 0
        self._recording = False
        self._longest_wait = 1 << 31
        self._due: tuple[int, int, int, int] | None = None

    @contextmanager
    def recording(self, longest_wait: int) -> Iterator[None]:
        """Make a new record, with a saved state at least every `longest_wait` cycles."""
        self._leave_record()
        self._steps, self._longest_wait = [_Step((), None, self._state())], longest_wait
        self._recording = True
        try:
            yield
        finally:
            self._recording, self._next = False, len(self._steps)

    def rewind(self, cycle: int = 0) -> None:
        """Go back to the record's last saved state up to this cycle, or else to its start."""
        self._next = max(1, sum(step.end.cycle <= cycle for step in self._steps))
        self.on_record, self._due = True, None
        self._set_memory(self._steps[self._next - 1].end.memory)

    @property
    def cycle(self) -> int:
        return self._steps[self._next - 1].end.cycle if self.on_record else super().cycle

    def read(self, offset: int, count: int) -> Words:
        return self._step(("read", offset, count), partial(super().read, offset, count)).copy()

    def write(self, offset: int, words: "Words | Sequence[int]") -> None:
        data = np.ascontiguousarray(words, np.uint32)
        self._step(("write", offset, data.tobytes()), partial(super().write, offset, data))

    def run(self, cycles: int) -> int:
        passed = 0
        while passed < cycles:
            asked = min(cycles - passed, self._longest_wait)
            passed += (taken := self._step(("run", asked), partial(super().run, asked)))
            if taken < asked:
                break
        return passed

    def peek(self, index: int) -> Any:
        self._leave_record()
        return super().peek(index)

    def history(self, index: int, cycles: range) -> list[bytes]:
        """Give a register's value in these recorded cycles. In an access, that at its end."""
        values: list[bytes] = []
        self.on_record = False
        for before, step in pairwise(self._steps):
            if before.end.cycle in cycles:
                waits = step.request[0] == "run"
                self.restore((before if waits else step).end.design)
                for _ in range(step.end.cycle - before.end.cycle):
                    values.append(super().peek(index).tobytes())
                    super().run(waits)
        self.rewind()
        return values

    def flip(self, index: int, entry: int, bit: int, after: int = 0) -> None:
        if self.on_record and self._due is None:
            self._due = index, entry, bit, self.cycle + after
        else:
            self._leave_record()
            super().flip(index, entry, bit, after)

    def is_as_recorded(self) -> bool:
        """Whether its whole state is what it was at this point of the record."""
        recorded = self._steps[self._next - 1].end
        return self.on_record or (self.is_at(recorded.design) and self._memory() == recorded.memory)

    def _step(self, request: tuple[Any, ...], simulate: Callable[[], Any]) -> Any:
        request += (self._memory(),)
        if self._recording:
            answer = simulate()
            self._steps.append(_Step(request, answer, self._state()))
            return answer
        step = self._steps[self._next] if self._next < len(self._steps) else None
        if step is None or step.request != request:
            self._leave_record()
            self._next = len(self._steps)
            return simulate()
        if self.on_record and (self._due is None or self._due[-1] > step.end.cycle):
            self._next += 1
            self._set_memory(step.end.memory)
            return step.answer
        self._leave_record()
        self._next += 1
        answer = simulate()
        self.on_record = self.is_as_recorded()
        return answer

    def _leave_record(self) -> None:
        if self.on_record:
            self.restore(self._steps[self._next - 1].end.design)
            self.on_record = False
        if self._due:
            (index, entry, bit, cycle), self._due = self._due, None
            super().flip(index, entry, bit, cycle - self.cycle)

    def _state(self) -> _State:
        return _State(self.save(), self._memory(), self.cycle)

    def _memory(self) -> bytes:
        return self.memory[:SHARED_WORDS].tobytes()

    def _set_memory(self, words: bytes) -> None:
        self.memory[:SHARED_WORDS] = np.frombuffer(words, np.uint32)

"""A widget that steps through a memory image on the model."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from itertools import islice
from typing import Any

from hw.spec.ananyi.instructions import INSTRUCTION, read_value, value_words
from hw.spec.ananyi.microprogram import Phase
from hw.spec.units.nist_primes import PRIMES
from pynq_driver.common import display
from pynq_driver.engine.ananyi.program import instruction_text, listing_line
from pynq_driver.errors import Error, InvalidArgument
from pynq_driver.papers.ananyi import Executed, step_image
from pynq_driver.papers.ananyi.image import named_image
from pynq_driver.teach.interactive import Explorer, slider
from pynq_driver.teach.processor.stepping import HIGHLIGHT, with_buttons
from pynq_driver.teach.processor.waveform import short_number
from pynq_driver.teach.thesis.control import stage_of

_MOST_STEPS = 1000
_LINES_SHOWN = 16


def explore_image(image: Any, *, entry: int = 1, step: int = 1) -> Explorer:
    """Show the `ananyi` core after each instruction of an image, or of a schedule's first program.

    An image that the machine refuses can be followed up to the instruction at fault.
    """
    words, names = named_image(image)
    steps, executed, ending = step_image(words, entry=entry), list[Executed](), ""
    try:
        executed.extend(islice(steps, _MOST_STEPS))
    except Error as error:
        if not executed:
            raise
        ending = f"Then the machine stops: {error}."
    if executed[-1].text != "STOP" and not ending:
        ending = f"It has not stopped after these {_MOST_STEPS:,} instructions."
    if not isinstance(step, int) or not 1 <= step <= len(executed):
        raise InvalidArgument(f"step must be from 1 to {len(executed)}")

    def draw(step: int) -> _AfterInstruction:
        before = executed[step - 2].words if step > 1 else tuple(words)
        addresses = sorted({each.address for each in executed})
        last = ending if step == len(executed) else ""
        return _AfterInstruction(executed[step - 1], before, addresses, names, last)

    control = slider("instructions executed", 1, len(executed), step)
    return with_buttons(Explorer(draw, step=control), control)


@dataclass(frozen=True)
class _AfterInstruction:
    executed: Executed
    before: tuple[int, ...]
    """The memory, one instruction earlier."""
    addresses: list[int]
    """Where there are instructions."""
    names: Mapping[int, str]
    ending: str

    def _repr_html_(self) -> str:
        done = self.executed
        rows = [
            (int(Phase[name]), name, stage_of(Phase[name]), cycles)
            for name, cycles in done.phases.items()
        ]
        panels = (
            self._code(),
            display.table("Microprogram", ("row", "name", "stage", "cycles"), rows),
            display.table("Values", ("name", "address", "value", ""), self._values()),
        )
        state = f"Cycles {done.cycle:,} to {done.cycle + done.cycles - 1:,}. {self.ending}"
        return (
            display.note(state.strip())
            + '<div style="display:flex;flex-wrap:wrap;gap:0 32px">'
            + "".join(f"<div>{panel}</div>" for panel in panels)
            + "</div>"
        )

    def _code(self) -> str:
        current = self.addresses.index(self.executed.address)
        first = max(0, min(current - _LINES_SHOWN // 2, len(self.addresses) - _LINES_SHOWN))
        lines = []
        for at in self.addresses[first : first + _LINES_SHOWN]:
            word = self.before[at]
            line = escape(listing_line(at, word, instruction_text(word, self.names)))
            marked = f'<mark style="{HIGHLIGHT}">{line}</mark>'
            lines.append(marked if at == self.executed.address else line)
        code = "\n".join(lines)
        return f'<p><b>Instructions</b></p><pre style="line-height:1.4;margin:0">{code}</pre>'

    def _values(self) -> list[tuple[str, int | None, str, str]]:
        """The registers, and each value that an instruction names."""
        done, sizes = self.executed, dict[int, int]()
        for fields in (INSTRUCTION.unpack(self.before[at]) for at in self.addresses):
            if fields["prime"] < len(PRIMES):
                used = {fields[name] for name in ("operand1", "operand2", "result")} - {0}
                sizes |= dict.fromkeys(used, value_words(PRIMES[fields["prime"]]))
        rows: list[tuple[str, int | None, str, str]] = [
            ("register A", None, short_number(done.a), ""),
            ("register B", None, short_number(done.b), ""),
        ]
        for at, size in sorted(sizes.items()):
            now, was = (read_value(words, at, size) for words in (done.words, self.before))
            news = "just changed" * (now != was)
            rows.append((self.names.get(at, ""), at, short_number(now), news))
        return rows

"""A widget that steps through a program on the model, with its registers in view."""

from dataclasses import dataclass
from html import escape
from typing import Any

from hw.spec.core import Core
from pynq_driver.common.display import table
from pynq_driver.custom.disassembler import Listing
from pynq_driver.custom.program import Program
from pynq_driver.custom.stepper import Stepper
from pynq_driver.errors import Error, InvalidArgument
from pynq_driver.teach.extra import require
from pynq_driver.teach.interactive import Explorer, slider, text, whole_number
from pynq_driver.teach.processor.arguments import as_program, is_added

_MOST_STEPS = 10_000
_LINES_SHOWN = 16
_ENTRIES_SHOWN = 16
HIGHLIGHT = "background:#f0e442;color:#222"


def explore_steps(
    program: Any, *inputs: int, core: str | Core | None = None, step: int = 0
) -> Explorer:
    """A `Program` or `Function` after any number of bundles. Its inputs can be changed too."""
    program = as_program(program, core)
    length = _length(program.stepper(*inputs))
    if not isinstance(step, int) or not 0 <= step <= length:
        raise InvalidArgument(f"step must be from 0 to {length}")
    steps = slider("bundles issued", 0, length, step)
    fields = {
        f"input_{name}": text(name, x) for name, x in zip(program.inputs, inputs, strict=True)
    }
    for field in fields.values():
        field.layout.width = "10em"
    lengths = {inputs: length}

    def draw(step: int, **typed: str) -> _View:
        values = tuple(map(whole_number, program.inputs, typed.values()))
        if values not in lengths:
            lengths[values] = _length(program.stepper(*values))
        steps.max = lengths[values]  # a branch makes it depend on the inputs
        stepper = program.stepper(*values)
        before = stepper.memory
        for _ in range(step):
            before = stepper.memory
            stepper.step()
        return _View(program, stepper, before)

    return with_buttons(Explorer(draw, step=steps, **fields), steps)


def with_buttons(explorer: Explorer, steps: Any) -> Explorer:
    """Put Back and Step before an explorer's controls, to move the slider `steps`."""
    row = explorer._box.children[0]
    row.children = (_button("Back", steps, -1), _button("Step", steps, 1), *row.children)
    return explorer


def _length(stepper: Stepper) -> int:
    return next((step for step in range(1, _MOST_STEPS) if stepper.step().stopped), _MOST_STEPS)


def _button(label: str, steps: Any, change: int) -> Any:
    button = require("ipywidgets").Button(
        description=label, layout={"width": "5em", "margin": "2px 8px 2px 0"}
    )
    button.on_click(lambda _: setattr(steps, "value", steps.value + change))
    return button


@dataclass(frozen=True)
class _View:
    program: Program
    stepper: Stepper
    before: tuple[int, ...]
    """The registers, one step earlier."""

    def _repr_html_(self) -> str:
        panels = "".join(f"<div>{panel}</div>" for panel in (self._code(), self._memory()))
        return (
            f"<p>{escape(self._state())}</p>"
            f'<div style="display:flex;flex-wrap:wrap;gap:0 32px">{panels}</div>'
        )

    def _state(self) -> str:
        stepper = self.stepper
        if (address := stepper.address) is not None:
            slots = [each for each in self.program._code.bundles[address].slots if each.op]
            origin = f", from line {stepper.line}" if stepper.line else ""
            if slots and all(is_added(self.program, address, slot) for slot in slots):
                origin = ", which the assembler added"
            return f"Cycle {stepper.cycle:,}. Next is bundle {address}{origin}."
        try:
            return f"Stopped at cycle {stepper.cycle:,}, with the result {stepper.result}."
        except Error as error:
            return f"Stopped at cycle {stepper.cycle:,}: {error}."

    def _code(self) -> str:
        listing, count = Listing(self.program), len(self.program.instructions)
        labels = {address: f"{name}:" for name, address in self.program.labels.items()}
        margin = max(map(len, labels.values()), default=0)
        current = count if self.stepper.address is None else self.stepper.address
        first = max(0, min(current - _LINES_SHOWN // 2, count - _LINES_SHOWN))
        lines = []
        for at in range(first, min(first + _LINES_SHOWN, count)):
            line = escape(f"{at:>3} {labels.get(at, ''):<{margin}} {listing.instruction(at)}")
            lines.append(f'<mark style="{HIGHLIGHT}">{line}</mark>' if at == current else line)
        code = "\n".join(lines)
        return f'<p><b>Program memory</b></p><pre style="line-height:1.4;margin:0">{code}</pre>'

    def _memory(self) -> str:
        stepper, listing = self.stepper, Listing(self.program)
        values, landings = stepper.values, stepper.in_flight
        rows = []
        for number, (held, was) in enumerate(zip(stepper.memory, self.before, strict=True)):
            name = listing.register(number)
            if name in values or held or name in landings:
                news = ["just changed"] * (held != was)
                news += [f"next value at cycle {landings[name]:,}"] if name in landings else []
                rows.append((name, values.get(name), held, "; ".join(news)))
        html = table("Registers", ("name", "stands for", "held as", ""), rows)
        if entries := stepper.table[:_ENTRIES_SHOWN]:
            part = f", the first {len(entries)}" if len(entries) < len(stepper.table) else ""
            html += table(f"Table memory{part}", ("entry", "held as"), enumerate(entries))
        return html

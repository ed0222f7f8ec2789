"""From assembly text to a program."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hw.spec import isa
from hw.spec.core import Core
from hw.spec.image_core import require_bundles
from hw.spec.isa import LONGEST_DELAY, Control, Op, Slot
from hw.spec.jobs import RunShape
from pynq_driver.common.named_cores import get_core
from pynq_driver.custom.declarations import Declarations, suggestion
from pynq_driver.custom.drafts import Draft, Layout
from pynq_driver.custom.flow import check_flow
from pynq_driver.custom.operations import CONVERSIONS, Operations
from pynq_driver.custom.program import Program
from pynq_driver.custom.syntax import Line, Statement, Token, check_size, decode, parse
from pynq_driver.custom.timing import behaviour_for, signals, with_waits
from pynq_driver.custom.unset import UnsetRead, check_set_before_read
from pynq_driver.engine.compiler import program as compiled
from pynq_driver.engine.compiler.compile import check_fits
from pynq_driver.errors import AssemblyError, InvalidArgument, InvalidProgram

_OPERATIONS = [op.name for op in Op if op not in isa.HASHING]
"""The hash unit and the key slots serve only the built-in programs."""
_MNEMONICS = (*_OPERATIONS, *CONVERSIONS, *Control.__members__, "DELAY")
_TURNS = range(1, (1 << isa.BUNDLE.widths["argument"]) + 1)
_LONGEST_QUOTATION = 100
_ENDINGS = (Control.STOP, Control.JUMP, Control.RETURN)


def assemble(source: str | bytes, core: str | Core = "fast") -> Program:
    """The program that assembly text describes. A mistake in it raises `AssemblyError`."""
    if not isinstance(source, str | bytes):
        raise InvalidArgument(f"assembly is text or bytes, not {type(source).__name__}")
    check_size(source)
    core = get_core(core)
    try:
        require_bundles(core)
    except ValueError as error:
        raise InvalidProgram(str(error)) from None
    text = decode(source)
    try:
        lines = list(parse(text))
        return _Assembler(Declarations(lines, core)).program(lines, text)
    except AssemblyError as error:
        faulty = text.split("\n")[error.line - 1].strip()[:_LONGEST_QUOTATION]
        error.quotation = "".join(each if each.isprintable() else " " for each in faulty)
        raise


def _mnemonic(statement: Statement) -> str:
    text = statement.head.text.upper()
    name = text.partition(".")[0]
    if name not in _MNEMONICS or (name != text and name not in (*_OPERATIONS, *CONVERSIONS)):
        hint = suggestion(name, _MNEMONICS)
        raise statement.head.error(f"unknown instruction {statement.head.text}{hint}")
    return name


class _Assembler:
    def __init__(self, declared: Declarations) -> None:
        self._declared, self._core = declared, declared.core
        self._operations = Operations(declared)
        self._drafts = self._operations.inputs()
        self._labels: list[Token] = []
        """Those that wait for the next bundle."""
        self._open_loops: list[Token] = []

    def program(self, lines: Sequence[Line], text: str) -> Program:
        declared, operations, prologue = self._declared, self._operations, len(self._drafts)
        for line in lines:
            self._labels += line.labels
            self._line([each for each in line.statements if not each.head.text.startswith(".")])
            self._check_length(len(self._drafts))
        if len(self._drafts) == prologue:
            raise AssemblyError(1, 1, "the source has no instructions")
        self._check_pairs()
        if self._labels or self._drafts[-1].control not in _ENDINGS:
            if declared.raw:
                raise self._drafts[-1].place.error("a .raw program must not run on past its end")
            self._add(Draft(self._drafts[-1].place, control=Control.STOP))
        first_output = self._first_output()
        drafts = self._drafts if declared.raw else list(self._with_outputs(first_output))
        operations.check_reads()
        if not declared.raw:
            drafts = with_waits([*operations.constants(), *drafts], self._core, declared.moduli)
        layout = Layout(drafts, self._core)
        drafts, bundles = layout.drafts, layout.bundles
        check_flow(bundles, [draft.place for draft in drafts])

        counts = len(declared.inputs), len(declared.outputs)
        code = compiled.CompiledProgram(
            RunShape(0, 1, declared.secret, *counts, first_output, -(-declared.bits // 32)),
            bundles,
            tuple(declared.moduli),
            tuple(operations.segments()),
            layout.segment_of,
        )
        check_fits("the program", code, self._core)
        try:
            check_set_before_read(code, self._core)
        except UnsetRead as read:
            raise self._unset_error(read, drafts[read.address]) from None
        return Program(
            core=self._core,
            bits=declared.bits,
            inputs=tuple(str(operand.name) for operand in declared.inputs),
            outputs=tuple(str(operand.name) for operand in declared.outputs),
            registers=dict(declared.registers),
            labels=layout.labels,
            _code=code,
            _has_checks=declared.checks,
            _kinds={
                number: kinds[-1]
                for number, kinds in operations.kinds.items()
                if kinds and not declared.raw
            },
            _lines=tuple(draft.place.line for draft in drafts),
            _source=text,
        )

    def _unset_error(self, read: UnsetRead, draft: Draft) -> AssemblyError:
        declared, place = self._declared, draft.place
        naming = [
            operand
            for operand in (*self._operations.reads, *declared.outputs)
            if declared.register(operand) == read.register
        ]
        if not naming:
            return place.error("TAKE can be reached before any INVERT has started")
        here = [each for each in naming if each.value[0].line == place.line]
        operand = next((each for each in here if each not in declared.outputs), None)
        if operand is None:
            output = next(each for each in naming if each in declared.outputs)
            return output.error(
                f"the output {output.name} may have no value when the program stops, "
                f"after line {place.line}"
            )
        if read.in_flight:
            return operand.error(
                f"{operand.name} is read before its first value lands: add a DELAY"
            )
        return operand.error(f"{operand.name} can be read here before it is given a value")

    def _check_length(self, bundles: int) -> None:
        """One that nearly fits is finished, so that `check_fits` can say by how much it misses."""
        if bundles > 2 * (held := self._core.instructions):
            raise InvalidProgram(
                f"the program needs over {2 * held} instructions; "
                f"the {self._core.name} core holds {held}"
            )

    def _check_pairs(self) -> None:
        if self._open_loops and not self._declared.raw:
            raise self._open_loops[-1].error("this LOOP has no AGAIN")
        starts = any(signals(slot.op) for draft in self._drafts for slot in draft.slots)
        if self._declared.takes and not starts:
            raise self._declared.takes[0].error("TAKE has no INVERT to take from")

    def _add(self, *drafts: Draft) -> None:
        drafts[0].labels, self._labels = self._labels, []
        self._drafts += drafts

    def _line(self, statements: list[Statement]) -> None:
        controls = [each for each in statements if _mnemonic(each) in Control.__members__]
        delays = [each for each in statements if _mnemonic(each) == "DELAY"]
        for kind, what in ((controls, "control instruction"), (delays, "DELAY")):
            if len(kind) > 1:
                raise kind[1].head.error(f"a bundle has room for one {what}")
        if not statements:
            return
        others = [each for each in statements if each not in (*controls, *delays)]
        self._add(*self._operations_of(others) or [Draft(statements[0].head)])
        for control in controls:
            self._control(control)
        if self._declared.serial:
            moduli, slots = self._declared.moduli, self._drafts[-1].slots
            latencies = (behaviour_for(slot, self._core, moduli).latency for slot in slots)
            self._drafts[-1].delay = max(latencies, default=1) - 1
        for delay in delays:
            if len(operands := delay.operands) != 1:
                raise delay.head.error("DELAY takes a number of cycles")
            cycles = self._declared.ranged(operands[0], "a delay", range(LONGEST_DELAY + 1))
            self._drafts[-1].delay = cycles

    def _operations_of(self, statements: list[Statement]) -> list[Draft]:
        expansions = [self._operations.expand(statement) for statement in statements]
        if len(expansions) < 2:
            return expansions[0] if expansions else []
        bundle = Draft(statements[0].head)
        for part, *more in expansions:
            if more:
                raise part.place.error(f"{part.place.text} takes several bundles: give it a line")
            if part.take_lane is not None:
                bundle.take_lane = part.take_lane
            for slot in part.slots:
                self._check_shares(slot, bundle, part.place)
            bundle.slots += part.slots
            bundle.immediate |= part.immediate
            bundle.segment = bundle.segment if part.segment is None else part.segment
        return [bundle]

    def _check_shares(self, slot: Slot, bundle: Draft, place: Token) -> None:
        for other in bundle.slots:
            if (lane := bundle.lane(slot.op, self._core)) == bundle.lane(other.op, self._core):
                raise place.error(f"{slot.op.name} and {other.op.name} both need lane {lane}")
            if "d" in slot.op.fields and "d" in other.op.fields and slot.d == other.d:
                raise place.error("two operations of this bundle write the same register")

    def _control(self, statement: Statement) -> None:
        control, head, operands = Control[_mnemonic(statement)], statement.head, statement.operands
        raw = self._declared.raw
        if control is Control.BRANCH and len(operands) == 2 and not raw:
            test = Statement(replace(head, text="TEST"), operands.pop(0).value)
            if not self._drafts[-1].slots:
                self._labels = self._drafts.pop().labels
            self._add(*self._operations.expand(test), Draft(head))
        elif control is Control.STOP and self._drafts[-1].slots and not raw:
            self._add(Draft(head))
        draft = self._drafts[-1]
        draft.control = control
        opened = self._open_loops.pop() if control is Control.AGAIN and self._open_loops else None
        if opened:
            self._operations.turns.pop()
        if control is Control.AGAIN and not operands:
            if opened is None:
                raise head.error("AGAIN has no LOOP before it")
            draft.target = opened
        elif control.takes_address:
            if len(operands) != 1 or operands[0].name is None:
                raise head.error(f"{control.name} takes a label")
            draft.target = operands[0].value[0]
        elif control is Control.LOOP:
            if len(operands) != 1:
                raise head.error("LOOP takes a number of turns")
            draft.argument = self._declared.ranged(operands[0], "the turns", _TURNS) - 1
            self._operations.turns.append(draft.argument + 1)
            self._open_loops.append(replace(head, text=f"loop of line {head.line}"))
            self._labels.append(self._open_loops[-1])
        elif operands:
            raise operands[0].error(f"{control.name} takes no operand")

    def _first_output(self) -> int:
        outputs = self._declared.outputs
        if not outputs:
            return self._core.registers
        if not self._declared.raw:
            return self._declared.unnamed(outputs[0].value[0], len(outputs))
        first = self._declared.register(outputs[0])
        for number, operand in enumerate(outputs, first):
            if self._declared.register(operand) != number:
                raise operand.error(f"outputs leave from neighbours, so this must be r{number}")
        return first

    def _with_outputs(self, first: int) -> Iterator[Draft]:
        bundles = len(self._drafts)
        for draft in self._drafts:
            if draft.control is Control.STOP and (
                copies := self._operations.outputs(first, draft.place)
            ):
                copies[0].labels, draft.labels = draft.labels, []
                self._check_length(bundles := bundles + len(copies))
                yield from copies
            yield draft

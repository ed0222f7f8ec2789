"""A loop that reads a scalar's bits from a register, in place of a line of steps for each bit."""

from collections.abc import Sequence

from hw.spec import isa
from hw.spec.core import Core
from hw.spec.isa import Bundle, Control, Op, Slot
from pynq_driver.engine.compiler.link import Fragment, ending_in, placed
from pynq_driver.engine.compiler.lower import load_format
from pynq_driver.engine.compiler.program import CompiledProgram, Segment

LOOP_REGISTERS = 2


def built_in(slot: Slot, immediate: int = 0) -> Bundle:
    """A bundle that lasts until its result has landed."""
    return Bundle((Slot(), slot), immediate, delay=isa.BUILT_IN_LATENCY - 1)


def bit_loop(
    always: Fragment, if_set: Fragment, bits: Sequence[int], first: int, core: Core, call: bool
) -> Fragment:
    """For each bit in turn: one fragment, and then the other if the bit is set.

    It uses LOOP_REGISTERS from register `first` up. The bits must fit one of the job's values.
    """
    scalar, flag = first, first + 1
    size, words = load_format(always.program.shape.words, core)
    skips = sum(1 - bit << turn for turn, bit in enumerate(reversed(bits)))
    bundles = [built_in(Slot(Op.LOAD, scalar), isa.LOAD_IMMEDIATE.pack(size=size))]
    segments, segment_of = [Segment((skips,), words)], {0: 0}

    def place(program: CompiledProgram, control: Control) -> int:
        origin = len(bundles)
        for address, segment in program.segment_of.items():
            segment_of[origin + address] = len(segments) + segment
        segments.extend(program.segments)
        bundles.extend(placed(ending_in(program, control), origin))
        return origin

    def use(program: CompiledProgram) -> None:
        if call:
            bundles.append(Bundle(control=Control.CALL, argument=entries[program]))
        else:
            place(program, Control.NEXT)

    def reserve() -> int:
        bundles.append(Bundle())
        return len(bundles) - 1

    if call:
        jump = reserve()
        entries = {each.program: place(each.program, Control.RETURN) for each in (always, if_set)}
        bundles[jump] = Bundle(control=Control.JUMP, argument=len(bundles))
    bundles.append(Bundle(control=Control.LOOP, argument=len(bits) - 1))
    head = len(bundles)
    bundles.append(built_in(Slot(Op.BITS, flag, scalar), isa.DIGIT_IMMEDIATE.pack(width=1, step=1)))
    bundles.append(built_in(Slot(Op.TEST, c=flag)))
    use(always.program)
    branch = reserve()
    use(if_set.program)
    bundles[branch] = Bundle(control=Control.BRANCH, argument=len(bundles))
    bundles += [Bundle(control=Control.AGAIN, argument=head), Bundle(control=Control.STOP)]

    each_turn = 2 * isa.BUILT_IN_LATENCY + 2 + call + always.cycles
    once = isa.BUILT_IN_LATENCY + 2 + call
    program = CompiledProgram(
        always.program.shape, tuple(bundles), always.program.moduli, tuple(segments), segment_of
    )
    return Fragment(program, once + len(bits) * each_turn + sum(bits) * (call + if_set.cycles))

"""Checks that every path through a program keeps to the sequencer's two stacks."""

from collections.abc import Sequence

from hw.spec.isa import STACK_DEPTH, Bundle, Control
from pynq_driver.custom.syntax import Token


def check_flow(bundles: Sequence[Bundle], places: Sequence[Token]) -> None:
    """The core itself would go on in silence, into whatever else its memory holds."""
    unvisited, seen = [(0, 0, 0)], set()
    while unvisited:
        if (state := unvisited.pop()) in seen:
            continue
        seen.add(state)
        address, calls, loops = state
        control, target = bundles[address].control, bundles[address].argument
        cause = {
            Control.CALL: calls == STACK_DEPTH and f"calls nest more than {STACK_DEPTH} deep",
            Control.LOOP: loops == STACK_DEPTH and f"loops nest more than {STACK_DEPTH} deep",
            Control.RETURN: calls == 0 and "RETURN is reached without a CALL: is a STOP missing?",
            Control.AGAIN: loops == 0 and "AGAIN is reached without a LOOP",
        }.get(control)
        if cause:
            raise places[address].error(cause)
        if control.takes_address:
            unvisited.append((target, calls + (control is Control.CALL), loops))
        if control not in (Control.JUMP, Control.RETURN, Control.STOP):
            opened = (control is Control.LOOP) - (control is Control.AGAIN)
            unvisited.append((address + 1, calls, loops + opened))

"""Flipped bits in the model, which has no pipeline and so can spoil only a unit's result."""

from hw.spec.core import Core
from overlay.simulator.simulator import Storage
from pynq_driver.engine.backends.model.observed import IssuedOp, Observer


def results_of(core: Core) -> list[Storage]:
    """Each unit's result, with an entry for each context."""
    roles = dict.fromkeys(unit.role for unit in core.units)
    return [Storage(f"{role}.result", core.width, core.contexts) for role in roles]


class Flip(Observer):
    """Inverts one bit of the result that a unit gives `after` cycles, if it gives one just then."""

    def __init__(self, name: str, bit: int, entry: int, after: int) -> None:
        self._target, self._bit, self._entry = (name, after), bit, entry

    def issued(self, start: int, operation: IssuedOp) -> None:
        lands = start + operation.done + self._entry
        is_target = (f"{operation.unit}.result", lands) == self._target
        if is_target and operation.result and self._entry < len(operation.result):
            operation.result[self._entry] ^= 1 << self._bit

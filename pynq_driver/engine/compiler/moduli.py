"""What a core's units do on a modulus. Loading a program needs this, but none of the passes."""

from functools import lru_cache

from hw.spec.core import Core
from hw.spec.cores import CORES
from hw.spec.isa import Op
from hw.spec.unit import Behaviour, Modulus, Setup
from pynq_driver.errors import InvalidProgram


@lru_cache(maxsize=64)
def setups_for(core: Core, modulus: Modulus) -> tuple[Setup, ...]:
    """Work out what a core's units must be told of a modulus.

    Each unit's setup. If the core does not serve the modulus, the error names one that does.
    """
    try:
        return core.setups(modulus)
    except ValueError as error:
        other = next((name for name, each in CORES.items() if each.serves(modulus)), None)
        raise InvalidProgram(
            f"{error}; the {other} core serves it" if other else str(error)
        ) from None


@lru_cache(maxsize=512)
def behaviour_of(core: Core, op: Op, modulus: Modulus, lane: int | None = None) -> Behaviour | None:
    """An operation's timing and ranges, or None if the core lacks it for this modulus."""
    return core.behaviour(op, setups_for(core, modulus), lane)

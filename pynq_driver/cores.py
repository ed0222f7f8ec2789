"""All that a core or a unit of one's own is made from."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hw.spec.core import Core
from hw.spec.cores import CORES
from hw.spec.isa import Op
from hw.spec.unit import READ_CYCLES, Behaviour, Modulus, Unit
from hw.spec.units.adder import LazyAdder
from hw.spec.units.inverter import DivstepInverter
from hw.spec.units.multiplier import RingMultiplier
from pynq_driver.backends.selection import chosen_core as get_core

if TYPE_CHECKING:
    from hw.check import UnitBench, UnitMismatch, check_unit
    from hw.units.base import UnitComponent

__all__ = [
    "READ_CYCLES",
    "Behaviour",
    "Core",
    "DivstepInverter",
    "LazyAdder",
    "Modulus",
    "Op",
    "RingMultiplier",
    "Unit",
    "UnitBench",
    "UnitComponent",
    "UnitMismatch",
    "check_unit",
    "core_names",
    "get_core",
]


def core_names() -> list[str]:
    return list(CORES)


def __getattr__(name: str) -> Any:
    """What needs Amaranth loads on first use, as a board has none."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("hw.units.base" if name == "UnitComponent" else "hw.check"), name)

"""All that a core or a unit of one's own is made from."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hw.spec.core import Core
from hw.spec.cores import FAST
from hw.spec.isa import Op
from hw.spec.unit import READ_CYCLES, Behaviour, Modulus, Unit
from hw.spec.units.adder import LazyAdder
from hw.spec.units.inverter import DivstepInverter
from hw.spec.units.multiplier import MontgomeryMultiplier, RingMultiplier
from pynq_driver.common.named_cores import core_names, get_core
from pynq_driver.errors import InvalidArgument

if TYPE_CHECKING:
    from hw.check import UnitBench, UnitMismatch, check_unit
    from hw.units.base import UnitComponent
    from pynq_driver.device.core_check import CoreMismatch, CoreReport, check_core

__all__ = [
    "READ_CYCLES",
    "Behaviour",
    "Core",
    "CoreMismatch",
    "CoreReport",
    "DivstepInverter",
    "FoldingMultiplier",
    "LazyAdder",
    "Modulus",
    "MontgomeryMultiplier",
    "Op",
    "RingMultiplier",
    "Unit",
    "UnitBench",
    "UnitComponent",
    "UnitMismatch",
    "check_core",
    "check_unit",
    "core_names",
    "get_core",
    "toy_core",
]

FoldingMultiplier = RingMultiplier

_LOADED_ON_USE = {
    **dict.fromkeys(("UnitBench", "UnitMismatch", "check_unit"), "hw.check"),
    "UnitComponent": "hw.units.base",
    **dict.fromkeys(("CoreMismatch", "CoreReport", "check_core"), "pynq_driver.device.core_check"),
}


def toy_core(*units: Unit) -> Core:
    """`fast`, narrow enough for the `amaranth` back end. Units replace those with their ops."""
    if not all(isinstance(unit, Unit) for unit in units):
        raise InvalidArgument("toy_core takes units, such as MyMultiplier(lane=0)")
    usual = (RingMultiplier(0), LazyAdder(1), DivstepInverter(1))
    replaced = {op for unit in units for op in unit.ops}
    try:
        return Core(
            name="toy",
            width=64,
            modulus_bits=28,
            addend_bits=32,
            registers=64,
            contexts=1,
            instructions=1024,
            table_entries=64,
            units=(*units, *(unit for unit in usual if not unit.ops & replaced)),
            clock_mhz=FAST.clock_mhz,
        )
    except ValueError as error:
        raise InvalidArgument(str(error)) from None


def __getattr__(name: str) -> Any:
    """What needs Amaranth loads on first use, as a board has none."""
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LOADED_ON_USE[name]), name)

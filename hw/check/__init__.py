"""Holds a unit's hardware to what it declares, in Amaranth's simulator."""

from hw.check.bench import UnitBench, UnitMismatch
from hw.check.unit import check_unit

__all__ = ["UnitBench", "UnitMismatch", "check_unit"]

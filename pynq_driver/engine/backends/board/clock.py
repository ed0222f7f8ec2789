"""Reads the coprocessor's real clock back, and holds it to what the design was built for."""

import logging

from overlay.blocks import DesignBlock
from overlay.clocks import CLOCK_TOLERANCE, divisors_for
from pynq_driver.engine.backends.board.pynq_device import hardware_errors, import_pynq
from pynq_driver.errors import HardwareError

_ROUNDING = 1.0001
"""PYNQ takes the crystal for 33.333 MHz, and Vivado for 33.333333."""

_log = logging.getLogger(__name__)


class FabricClock:
    """The clock of one block. Loading sets only divisors, and anyone may change them later."""

    def __init__(self, block: DesignBlock) -> None:
        self._block, self._source = block, block.ps_clock
        if self._source is not None:
            # The object behind `pynq.Clocks`, which stays this board's if another becomes active.
            self._clocks = import_pynq().Clocks._instance
        elif block.built_mhz is None:
            raise HardwareError(f"the .hwh names no clock for {block.path}: connect it and rebuild")
        else:
            _log.warning(
                "pynq-ecc cannot read back the clock of %s, which does not come from the PS. "
                "It takes the %.1f MHz that the .hwh states.",
                block.path,
                block.built_mhz,
            )

    def read_mhz(self) -> float:
        """The frequency now."""
        if self._source is None:
            return self._block.built_mhz or 0.0
        with hardware_errors("read the clock"):
            return self._clocks.get_pl_clk(self._source.number) * self._source.multiplier

    def correct_load(self) -> None:
        """Set the clock that was built for, where the image's PLL made the load miss it.

        A clock that somebody has set since the load is left as it is.
        """
        source, built_mhz = self._source, self._block.built_mhz
        if not (self._block.family.pll_varies and source and built_mhz):
            return
        register = self._clocks.PL_CLK_CTRLS[source.number]
        divisor = int(register.DIVISOR0) * int(register.DIVISOR1)
        pll_mhz = self.read_mhz() * divisor
        # PYNQ 3 writes the design's divisors, and PYNQ 4 those nearest to its frequency.
        if divisor == source.divisor or abs(divisor - pll_mhz / built_mhz) < 0.51:
            self._clocks.set_pl_clk(source.number, *divisors_for(pll_mhz, built_mhz * _ROUNDING))

    def check(self, estimated_mhz: float) -> float:
        """Give the frequency, or raise if it is above the build's or the core's own limit."""
        block, clock_mhz = self._block, self.read_mhz()
        limit = estimated_mhz
        if block.built_mhz:
            limit = min(block.built_mhz, estimated_mhz * block.family.headroom)
        if clock_mhz > limit * CLOCK_TOLERANCE:
            raise HardwareError(
                f"the clock is {clock_mhz:.1f} MHz, above this design's limit of {limit:.1f} MHz, "
                f"where results may be wrong: {self._remedy(clock_mhz, limit)}"
            )
        return clock_mhz

    def _remedy(self, clock_mhz: float, limit: float) -> str:
        if self._source is None:
            return "build the design with a slower one"
        # PYNQ rounds to the nearest clock that it can make, which may be above the limit again.
        register = self._clocks.PL_CLK_CTRLS[self._source.number]
        pll_mhz = clock_mhz * int(register.DIVISOR0) * int(register.DIVISOR1)
        first, second = divisors_for(pll_mhz, limit * _ROUNDING)
        setting = pll_mhz / first / second / self._source.multiplier
        return f"set pynq.Clocks.fclk{self._source.number}_mhz = {setting:.2f}"

"""The PS's own registers, as far as PYNQ uses them: the clocks, and the widths of the ports."""

import numpy as np

from overlay.families import ULTRASCALE_PLUS, ZYNQ_7000, Family
from overlay.simulator.simulator import Words

_PAGE_BYTES = 4096
_SLCR, _CRL, _CRF = 0xF800_0000, 0xFF5E_0000, 0xFD1A_0000
_FPD_SLCR, _AFIFM2 = 0xFD61_5000, 0xFD38_0000


class PsRegisters:
    """As they are after boot, with each of the fabric's clocks on the IO PLL at 100 MHz."""

    def __init__(self, family: Family, pll_mhz: int) -> None:
        self._pll_mhz = pll_mhz
        if family is ZYNQ_7000:
            # The crystal has 50 MHz. The ARM PLL, the IO PLL, and the processor's divisor:
            values = {_SLCR + 0x100: 26 << 12, _SLCR + 0x108: pll_mhz // 50 << 12}
            values[_SLCR + 0x120] = 2 << 8
            clocks, self._second_at = range(_SLCR + 0x170, _SLCR + 0x1B0, 16), 20
        else:
            assert family is ULTRASCALE_PLUS
            # The crystal has 33.333 MHz, and each PLL's output is halved. The same three:
            values = {_CRF + 0x20: 1 << 16 | 72 << 8, _CRL + 0x20: 1 << 16 | pll_mhz * 3 // 50 << 8}
            values |= {_CRF + 0x60: 1 << 8, _FPD_SLCR: 0b1010 << 8, _AFIFM2: 0}
            clocks, self._second_at = range(_CRL + 0xC0, _CRL + 0xD0, 4), 16
        values |= dict.fromkeys(clocks, 1 << self._second_at | pll_mhz // 100 << 8)
        self._pages = {
            address // _PAGE_BYTES: np.zeros(_PAGE_BYTES // 4, np.uint32) for address in values
        }
        for address, value in values.items():
            self.view(address, 4)[0] = value
        self._clock = self.view(clocks[0], 4)

    def __contains__(self, address: int) -> bool:
        return address // _PAGE_BYTES in self._pages

    def view(self, address: int, length: int) -> Words:
        """The words behind `length` bytes from an address."""
        page, offset = divmod(address, _PAGE_BYTES)
        return self._pages[page][offset // 4 : (offset + length) // 4]

    @property
    def clock_mhz(self) -> float:
        """The fabric's first clock."""
        control = int(self._clock[0])
        return self._pll_mhz / ((control >> 8 & 63) * (control >> self._second_at & 63))

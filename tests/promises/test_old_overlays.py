"""An overlay that an earlier release built is refused, with the step to take."""

import numpy as np
import pytest

import pynq_driver as ecc
from hw.spec import registers
from hw.spec.cores import CORES
from pynq_driver.engine.supervisor.identity import identify


class Released:
    """The identity registers of a core as c0405b6 built it, whatever its hash."""

    def __init__(self, core):
        self._words = registers.identity(core.name, 1, core.build_hash)

    def read(self, offset, count):
        return np.array([self._words[offset + 4 * index] for index in range(count)], np.uint32)


@pytest.mark.parametrize("name", CORES)
def test_it_is_refused_on_every_core(name):
    with pytest.raises(ecc.HardwareError, match="build the overlay again"):
        identify(Released(CORES[name]), CORES[name])

"""The cores that take private keys without being asked twice. Each trust test runs on them all."""

import pytest

from hw.spec.cores import CORES, FAST

TRUSTED = [
    pytest.param(core, id=core.name, marks=[] if core is FAST else pytest.mark.full)
    for core in CORES.values()
    if core.constant_time
]
each_core = pytest.mark.parametrize("core", TRUSTED)


def skip_unless_served(device, curve):
    if not device.serves(curve):
        pytest.skip(f"the {device.core.name} core does not serve this curve")

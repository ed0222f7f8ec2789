"""What the tests of the papers' cores share."""

import random
from typing import NamedTuple

from hypothesis import strategies as st

import pynq_driver as ecc
from tests.conftest import opened_device
from tests.keys.test_vectors import SUITES, passes


def residues(p):
    """Any residue, with a bias to the ends and to long runs of ones and zeros."""
    bits = st.integers(0, p.bit_length())
    runs = st.builds(lambda high, low, sign: sign * ((1 << high) - (1 << low)), bits, bits, _SIGNS)
    return st.one_of(st.integers(-3, 3), runs, st.integers(0, p - 1)).map(lambda value: value % p)


_SIGNS = st.sampled_from([1, -1])


class Twins(NamedTuple):
    model: ecc.Device
    rtl: ecc.Device

    def agree(self, call):
        """What the call gives, which must be the same on both, in the same cycles."""
        on_model, on_rtl = map(call, self)
        assert on_model == on_rtl
        assert self.model.last_run.cycles == self.rtl.last_run.cycles > 0
        return on_rtl

    def quotient(self, p, y, x):
        return self.agree(lambda device: device.field(p).divide(y, x))


def twins(core):
    """The body of a fixture."""
    for model in opened_device("model", core, allow_variable_time=True):
        for rtl in opened_device("rtl", core, allow_variable_time=True):
            yield Twins(model, rtl)


def check_vector_sample(devices, curve):
    for suite in ("KeyPair", "SigGen", "SigVer", "KAS"):
        check, cases, _ = SUITES[suite]
        case = random.Random(curve).choice([case for case in cases(curve) if passes(case)])
        devices.agree(lambda device, check=check, case=case: check(device, curve, case))

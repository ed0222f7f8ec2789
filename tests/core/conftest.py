import pytest

from hw.spec.cores import FAST
from pynq_driver.engine.backends.model import ModelBus
from pynq_driver.engine.backends.rtl import RtlBus
from tests.core.bare import Bare


@pytest.fixture(scope="module")
def bare_rtl(rtl):
    bus = RtlBus(FAST)
    yield Bare(bus)
    bus.close()


@pytest.fixture(scope="module")
def bare_model():
    return Bare(ModelBus(FAST))


@pytest.fixture(params=["model", "rtl"])
def bare(request):
    return request.getfixturevalue(f"bare_{request.param}")

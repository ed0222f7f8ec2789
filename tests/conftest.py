"""One shared device for each back end that runs without a board."""

import os

import pytest

import pynq_driver as ecc


def _session_device(backend):
    try:
        device = ecc.connect(backend)
    except ecc.BackendUnavailable as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(error))
    with device:
        yield device


@pytest.fixture(scope="session")
def software():
    yield from _session_device("software")


@pytest.fixture(scope="session")
def model():
    yield from _session_device("model")


@pytest.fixture(scope="session")
def rtl():
    yield from _session_device("rtl")


@pytest.fixture(scope="session")
def virtual():
    yield from _session_device("virtual")


@pytest.fixture(scope="session", params=["software", "model", "rtl", "virtual"])
def device(request):
    return request.getfixturevalue(request.param)

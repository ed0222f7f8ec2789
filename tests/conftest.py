"""One shared device for each back end that runs without a board."""

import os

import pytest

import pynq_driver as ecc


def opened_device(backend, *arguments, **options):
    try:
        device = ecc.connect(backend, *arguments, **options)
    except ecc.BackendUnavailable as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(error))
    with device:
        yield device


@pytest.fixture(scope="session")
def software():
    yield from opened_device("software")


@pytest.fixture(scope="session")
def model():
    yield from opened_device("model")


@pytest.fixture(scope="session")
def rtl():
    yield from opened_device("rtl")


@pytest.fixture(scope="session")
def virtual():
    yield from opened_device("virtual")


@pytest.fixture(scope="session", params=["software", "model", "rtl", "virtual"])
def device(request):
    return request.getfixturevalue(request.param)

"""Time limits, and one shared device for each back end that runs without a board."""

import os
import signal
from importlib.util import find_spec

import pytest

import pynq_driver as ecc

FULL_TEST_SECONDS = 2 * 3600
"""The time limit of a test marked `full`. pyproject.toml has the others'."""

# `auto` and `best`, here and in child processes, must find only a service that a test has started.
os.environ["PYNQ_ECC_SERVICE"] = "none"

# Property tests draw the same examples in every run, and a busy machine fails none of them.
# The samples that run among a board's packages have none.
if find_spec("hypothesis"):
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("full"):
            item.add_marker(pytest.mark.timeout(FULL_TEST_SECONDS))


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_interrupts():
    """A shell starts a background job with SIGINT ignored, and its children would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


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
    """The traced formulas on the host, with nothing left to OpenSSL."""
    yield from opened_device("software", use_openssl=False)


@pytest.fixture(scope="session")
def openssl_software():
    """`software` as users get it."""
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

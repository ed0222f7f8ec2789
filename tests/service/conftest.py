import pytest

from tests.service.services import TOY, in_thread

KEYS = {
    "gateway": ("P-256", 0xC0FFEE << 200),
    "montgomery": ("X25519", bytes(range(32))),
    "toy": (TOY, 11),
}


@pytest.fixture(autouse=True)
def own_log_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LOGS_DIRECTORY", str(tmp_path))


@pytest.fixture(scope="module")
def service():
    """On the model. A module's tests share it, as clients would."""
    with in_thread(keys=KEYS) as started:
        yield started


@pytest.fixture(scope="module")
def client(service):
    return service.connect()

"""A lesson's first cell, run again while the service comes and goes."""

from collections import defaultdict

from pynq_driver import teach
from pynq_driver.device import selection
from pynq_driver.teach import connection
from tests.service.services import in_process


def test_a_notebook_and_its_keys_return_to_the_service(monkeypatch):
    monkeypatch.setattr(connection, "_opened", defaultdict(list))
    monkeypatch.setattr(selection, "why_not_rtl", lambda: "the model is quicker")
    with in_process("model") as service:
        service.kill()
        alone = teach.connect("best", address=service.path)
        service.start()
        served = teach.connect("best", address=service.path)
        assert (alone.backend, served.backend) == ("model", "service")
        key = served.generate_key("P-192")

        service.kill()
        service.start()
        assert teach.connect("best", address=service.path) is served
        service.kill()
        assert teach.connect("best", address=service.path) is alone
        service.start()
        assert teach.connect("best", address=service.path) is served
        key.public_key().verify(key.sign(b"message"), b"message")

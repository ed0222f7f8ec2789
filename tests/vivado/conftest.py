import pytest

from tests.vivado.stand_in import stand_in_on_path


@pytest.fixture
def vivado(tmp_path_factory, monkeypatch):
    return stand_in_on_path(tmp_path_factory.mktemp("vivado"), monkeypatch)

"""Each named core, synthesized whole. They stand together since each takes minutes."""

import json

import pytest

from hw.spec.cores import CORES
from overlay.areas import AREAS
from pynq_driver.cli import main

pytestmark = pytest.mark.full

BUDGETS = {
    "fast": {"luts": 36_000, "dsps": 210, "brams": 124, "arrival_ps": 7_000, "fan_out": 150},
    "small": {"luts": 15_500, "dsps": 72, "brams": 54},
    "lowpower": {"dsps": 0},
}


@pytest.mark.parametrize("name", CORES)
def test_it_fits_at_its_clock_and_has_its_stored_area(name, capsys):
    assert main(["report", "--core", name, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["fits"]
    assert found["clock_mhz"] == CORES[name].clock_mhz
    assert AREAS[name] == (found["luts"], found["dsps"])
    for figure, most in BUDGETS.get(name, {}).items():
        assert found[figure] <= most, figure


@pytest.mark.parametrize("name", CORES)
def test_it_builds_without_vivado(name, tmp_path):
    assert main(["build", "--core", name, "--no-vivado", "--out", str(tmp_path)]) == 0
    assert f"module ecc_{name} (" in (tmp_path / f"ecc_{name}.v").read_text()

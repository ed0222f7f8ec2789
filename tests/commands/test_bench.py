"""The benchmark's cycles and wording. Its timings are for people to read, not for tests."""

import json
import re
from pathlib import Path

import pytest

from pynq_driver.measure.bench import host, speed
from pynq_driver.measure.bench.work import Work

PAGE = (Path(__file__).parents[2] / "docs" / "performance.md").read_text()


@pytest.mark.full
def test_every_target_is_met_and_the_page_has_its_cycles(command, monkeypatch):
    monkeypatch.setattr(host, "_LONG_BATCHES", (1_000, 10_000))
    finished = command("bench --json", "model")
    assert finished.status == 0
    found = json.loads(finished.out)
    work = found["work"]
    assert [row["jobs"] for row in work] == [1] * 6 + [256] * 6 + [1]
    assert sum(row["microseconds"] <= (row["target_microseconds"] or 0) for row in work) == 11
    for row in work:
        facts = row["curve"], row["name"], f"{row['cycles']:,}"
        assert any(all(fact in line for fact in facts) for line in PAGE.splitlines()), facts
    assert [peer["name"] for peer in found["software"]] == ["pyca/cryptography", "python-ecdsa"]
    assert max(row["extra_kilobytes"] for row in found["scaling"]) < 800
    first, warm, *_ = found["starts"]
    assert first["bus_calls"] > warm["bus_calls"] == 8


def test_a_missed_target_is_called_so():
    work = [
        Work("multiply", "P-256", 1, 1000, us, 1e6 / us, 150, 500, 0.5, "fast") for us in (150, 151)
    ]
    cost = host.HostCost("sign_array", 4.0, 0.11)
    text = "\n".join(
        speed.describe(speed.Speed("rtl", "fast", 100, 40, work, {}, [], [cost], [], []))
    )
    assert re.findall("met|MISSED", text) == ["met", "MISSED"]
    assert "estimates" in text


def test_software_has_no_cycles_to_count(command):
    finished = command("bench")
    assert finished.status == 2
    assert "try model" in finished.err

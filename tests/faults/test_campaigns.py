"""`bench --faults`: what single flipped bits in the running Verilog let through."""

import json
from collections import Counter

import pytest

from pynq_driver.cli import main
from pynq_driver.measure.bench.faults import WRONG
from tests.trust.cores import each_core

pytestmark = pytest.mark.usefixtures("rtl")


def campaign(capsys, core, count, *options):
    assert main(["bench", "--json", "--core", core.name, "--faults", str(count), *options]) == 0
    found = json.loads(capsys.readouterr().out)
    total = sum(map(Counter, found["by_operation"].values()), Counter())
    print(dict(total), *found["worst"], sep="\n")
    assert total.total() == count
    return total


@pytest.mark.parametrize("count", [14, pytest.param(1001, marks=pytest.mark.full)])
@each_core
def test_with_verify_results_nothing_wrong_is_released(capsys, core, count):
    assert campaign(capsys, core, count, "--verify-results")[WRONG] == 0


@pytest.mark.full
@each_core
def test_by_default_at_most_one_in_a_hundred_is_released_wrong(capsys, core):
    assert campaign(capsys, core, 1001)[WRONG] <= 10

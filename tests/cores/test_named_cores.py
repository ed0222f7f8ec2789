"""What holds for every named core."""

from dataclasses import replace

import pytest

import pynq_driver as ecc
from hw.spec.cores import CORES, PROCESSORS
from pynq_driver.cli import main
from pynq_driver.common.named_cores import PAPERS
from pynq_driver.crypto.curves.served import usual_curve
from pynq_driver.measure.reproduce.table import Table
from tests.inside import bus_of


def test_each_papers_core_runs_that_papers_method():
    assert {
        core.scalar_method: name for name, core in PROCESSORS.items() if core.scalar_method
    } == PAPERS


@pytest.mark.parametrize("name", PAPERS.values())
def test_a_papers_core_takes_private_keys_only_when_allowed(name, software):
    curve = usual_curve(CORES[name])
    with ecc.connect("model", name) as device:
        with pytest.raises(ecc.InvalidArgument, match="allow_variable_time"):
            device.private_key(curve, 5)
    with ecc.connect("model", name, allow_variable_time=True) as device:
        peer = software.private_key(curve, 7).public_key()
        assert device.private_key(curve, 5).exchange(peer.point) == (
            software.private_key(curve, 5).exchange(peer)
        )
        assert device.last_run.backend == "model"
        assert device.last_run.in_software == ("point checks",)
        assert not any(bus_of(device)._engine.data), "the registers are wiped"


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("lowpower", {"registers": 4}, "the lowpower core's registers are r0 to r3"),
        ("lowpower", {"instructions": 16}, "the lowpower core holds 16"),
        ("lowpower", {"units": CORES["divider"].units}, "needs a SerialArithmetic"),
        ("sm2", {"registers": 8}, "more than the sm2 core's 8 registers"),
        ("sm2", {"instructions": 64}, "instructions; the sm2 core holds 64"),
        ("fast", {"scalar_method": "gauss"}, "scalar_method is 'gauss'"),
    ],
)
def test_a_variant_that_cannot_run_its_papers_kp_is_refused_by_name(name, changes, cause):
    curve = usual_curve(CORES[name])
    with ecc.connect("model", replace(CORES[name], **changes)) as device:
        with pytest.raises(ecc.InvalidProgram, match=cause):
            device.multiply(curve, 3, curve.generator)


def test_a_table_is_aligned_markdown():
    table = Table(
        "Title", ("Step", "ours"), [("add", 1234), ("a long name", 0.5), ("none", None)], "Note"
    )
    assert str(table).splitlines() == [
        "Title",
        "",
        "| Step        |   ours |",
        "|:------------|-------:|",
        "| add         |  1,234 |",
        "| a long name |   0.50 |",
        "| none        |        |",
        "",
        "Note",
    ]


@pytest.mark.parametrize(
    "paper",
    [pytest.param(paper, marks=[] if paper == "hu" else pytest.mark.full) for paper in PAPERS],
)
def test_reproduce_prints_a_papers_tables(paper, capsys):
    assert main(["reproduce", paper, "--samples", "1", "--no-synthesis", "--no-activity"]) == 0
    printed = capsys.readouterr().out
    assert printed.count("\n## ") == 1
    assert f"the {PAPERS[paper]} core" in printed
    assert "-:|" in printed

"""The figures that `reproduce` sets beside the thesis's."""

from contextlib import closing

import pytest

from hw.spec.cores.ananyi import ANANYI
from hw.spec.cores.nist import NIST
from pynq_driver.device.selection import open_supervisor
from pynq_driver.measure.reproduce import ananyi


def by_source(table):
    return {(name, source): tuple(figures) for name, source, *figures in table.rows}


@pytest.fixture(scope="module")
def machine():
    with closing(open_supervisor("model", ANANYI, None)) as supervisor:
        yield supervisor


@pytest.fixture(scope="module")
def nist():
    with closing(open_supervisor("model", NIST, None)) as supervisor:
        yield supervisor


@pytest.fixture(scope="module")
def table_8(machine, nist):
    return by_source(ananyi.operations(machine, nist, samples=1))


def test_table_8(table_8):
    assert table_8["fetch and decode", "ananyi"] == (6,) * 5
    assert table_8["read", "ananyi"] == table_8["write", "ananyi"] == (6, 7, 8, 12, 17)
    assert table_8["multiply", "ananyi"] == table_8["multiply", "nist"] == (37, 37, 37, 88, 170)
    sources = ("ananyi, mean", "ananyi, counted bound", "thesis, worst case")
    for typical, bound, published in zip(*(table_8["invert", s] for s in sources), strict=True):
        assert typical < bound < published


@pytest.mark.parametrize(("operation", "products"), [("double", 9), ("add", 11)])
def test_only_the_faster_units_part_the_listings_from_table_16(
    machine, table_8, operation, products
):
    """The thesis's Table 16 takes a sum as one cycle less than its Table 8 does."""
    rows = by_source(ananyi.point_operations(machine))
    for at, ours in enumerate(rows[f"jacobian {operation}", "ananyi, its listing, simulated"]):
        product, addition = (
            table_8[name, "thesis"][at] - table_8[name, "ananyi"][at]
            for name in ("multiply", "add")
        )
        slower = products * product + (18 - products) * (addition - 1)
        assert ours + slower == rows[f"jacobian {operation}", "thesis"][at]


def test_table_12_charges_neither_side_a_register_read():
    tree, adder, speed_up, _ = (row[1] for row in ananyi.reduction().rows)
    assert (tree, adder, speed_up) == (15, 12, 0.8)


@pytest.mark.full
def test_table_17_and_register_a(machine, nist):
    cycles, shares = map(by_source, ananyi.point_multiplication(machine, nist))
    sources = ("nist, simulated", "ananyi, simulated", "ananyi without A, simulated", "thesis")
    for system in ("jacobian", "affine"):
        for figures in zip(*(cycles[system, source] for source in sources), strict=True):
            assert list(figures) == sorted(set(figures))
    assert all(20 <= int(each[:-1]) <= 40 for each in shares["jacobian", "in transfers, without A"])

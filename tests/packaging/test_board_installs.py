"""The wheels of `build --dist` on each family, and the board's tests under other PYNQ versions."""

import zipfile

import pytest
from packaging.requirements import Requirement

from overlay import wheels
from tests.packaging.test_install import (  # noqa: F401 (fixtures)
    BOARD_PACKAGES,
    BOARD_TOOLS,
    Environment,
    find_python,
    repository,
    wheel,
)

pytestmark = pytest.mark.full

IMAGES = {
    "3.0.1": ("3.10", [*BOARD_TOOLS, *BOARD_PACKAGES]),
    "4.0.0": ("3.12", ["pynq==4.0.0"]),
}
MACHINES = {"armv7l": "5.15.19-xilinx-v2022.1", "aarch64": "5.15.0-1027-xilinx-zynqmp"}
PIP_ON = """
import platform, runpy
platform.machine, platform.release = lambda: {!r}, lambda: {!r}
runpy.run_module("pip", run_name="__main__")
"""
BOARD_TESTS = ["test_main_job.py", "test_embedded_device.py"]


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    directory, bitstream = tmp_path_factory.mktemp("dist"), tmp_path_factory.mktemp("out") / "a.bit"
    bitstream.touch()
    wheels.write_wheel(directory, [bitstream])
    wheels.download_dependencies(directory)
    return directory


def test_the_wheel_has_the_files_of_one_that_pip_builds(dist, wheel):  # noqa: F811
    def files(path):
        return {name for name in zipfile.ZipFile(path).namelist() if "-info/" not in name}

    assert files(dist / wheel.name) == {*files(wheel), "pynq_driver/bitstreams/a.bit"}


@pytest.mark.parametrize(
    ("machine", "release", "is_board"),
    [*((*each, True) for each in MACHINES.items()), ("aarch64", "6.10.14-linuxkit", False)],
)
def test_only_a_board_goes_without_the_compiled_packages(wheel, machine, release, is_board):  # noqa: F811
    lines = zipfile.ZipFile(wheel).read(f"{wheel.name.rpartition('-py3')[0]}.dist-info/METADATA")
    needs = [Requirement(line[15:]) for line in lines.decode().splitlines() if "-Dist: " in line]
    there = {"platform_machine": machine, "platform_release": release, "extra": ""}
    names = {need.name for need in needs if not need.marker or need.marker.evaluate(there)}
    assert (names == {"numpy", *wheels.BOARD_NEEDS}) == is_board


@pytest.mark.parametrize(
    ("version", "machine"), [("3.0.1", "armv7l"), ("3.0.1", "aarch64"), ("4.0.0", "aarch64")]
)
def test_an_offline_install_and_the_main_job(
    virtual, dist, version, machine, tmp_path, pytestconfig
):
    python, packages = IMAGES[version]
    board = Environment(tmp_path, find_python(python))
    board.run("pip", "install", *packages)
    image = board.packages()
    offline = ["install", "--no-index", "--find-links", dist, "pynq-ecc"]
    board.run("python", "-c", PIP_ON.format(machine, MACHINES[machine]), *offline)
    assert image < board.packages()
    added = {package.split("==")[0].replace("_", "-") for package in board.packages() - image}
    assert added <= {*wheels.BOARD_NEEDS, "pynq-ecc"}
    assert "Back end: model" in board.run("pynq-ecc", "demo")

    if machine == "aarch64":  # The tests take both families.
        simulating = ["amaranth[builtin-yosys]>=0.5,<0.6", "cryptography<42"]
        board.run("pip", "install", *simulating, "pytest", "pytest-timeout")
        tests = [pytestconfig.rootpath / "tests" / "board" / name for name in BOARD_TESTS]
        assert " passed" in board.run("python", "-m", "pytest", "-q", *tests)

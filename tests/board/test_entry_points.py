"""What PYNQ imports of ours for anybody's overlay, and a user's files that share our names."""

import os
import subprocess
import sys

import pytest

from hw.spec.cores import CORES
from overlay.design import module_vlnv

ANOTHER_OVERLAY = """
import sys, types, warnings
warnings.simplefilter("ignore")
import pynq
before = set(sys.modules)
import pynq_driver.ip, pynq_driver.bitstreams
print(sorted(set(sys.modules) - before))

device = pynq.Device.active_device = pynq.Device("no board")
device.capabilities, device.mmap = {"MEMORY_MAPPED": True}, lambda address, length: None
try:
    pynq.Overlay._register_drivers(None)
    pynq.Bitstream("theirs.bit")
    print("theirs is found")
    pynq_driver.ip.Coprocessor({"type": "xilinx.com:module_ref:ecc_fast:1.0"})
except ImportError as error:
    print(error)
"""


@pytest.fixture
def beside_the_script(tmp_path, pytestconfig):
    def run(script, *files):
        for name in files:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text("print('the user file ran')")
        (tmp_path / "script.py").write_text(script)
        environment = {**os.environ, "PYTHONPATH": str(pytestconfig.rootpath)}
        command = [sys.executable, "script.py"]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


def test_the_entry_points_load_almost_nothing_and_fail_no_other_overlay(
    beside_the_script, tmp_path
):
    pytest.importorskip("pynq")
    result = beside_the_script(ANOTHER_OVERLAY, "overlay.py", "hw.py", "theirs.bit")
    loaded, found, refusal = result.stdout.splitlines()
    ours = ["", ".bitstreams", ".ip", ".shadowing"]
    assert loaded == str([f"pynq_driver{name}" for name in ours])
    assert found == "theirs is found"
    assert refusal.startswith(f"{tmp_path / 'hw.py'} is in the way")


@pytest.mark.parametrize("file", ["overlay.py", "hw.py", "hw/__init__.py"])
@pytest.mark.parametrize(
    "use", ["import pynq_driver; pynq_driver.connect", "import pynq_driver.cli"]
)
def test_a_file_in_the_way_is_named_and_not_run(beside_the_script, tmp_path, file, use):
    result = beside_the_script(use, file)
    assert f"ImportError: {tmp_path / file.partition('/')[0]} is in the way" in result.stderr
    assert result.stdout == ""


def test_plain_folders_of_those_names_are_not_in_the_way(beside_the_script):
    script = "import pynq_driver as ecc; print(ecc.connect('software').backend)"
    assert beside_the_script(script, "overlay/ecc.bit", "hw/notes.py").stdout == "software\n"


def test_each_named_core_is_bound():
    pytest.importorskip("pynq")
    from pynq_driver.ip import Coprocessor

    assert {module_vlnv(core) for core in CORES.values()} <= set(Coprocessor.bindto)


def test_a_block_has_every_member_of_a_device(pynq):
    from pynq_driver.device import Device
    from pynq_driver.ip import Coprocessor

    assert [name for name in dir(Device) if name[0] != "_" and name not in vars(Coprocessor)] == []

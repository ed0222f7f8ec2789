import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hw.spec.cores import get_core
from overlay.cache import cache_directory
from overlay.verilog import module_name, verilog

CORE = get_core("fast")
ROOT = Path(__file__).parents[2]

GENERATE = """
import sys
from hw.spec.cores import get_core
from overlay.verilog import verilog

print(verilog(get_core("fast")) + str("amaranth" in sys.modules), end="")
"""


@pytest.fixture(scope="module")
def text():
    return verilog(CORE)


def generate(directory, **environment):
    """The Verilog from a new process, and whether that imported Amaranth."""
    command = [sys.executable, "-c", GENERATE]
    output = subprocess.check_output(
        command, cwd=directory, env=os.environ | environment, text=True
    )
    text, _, imported = output.rpartition("\n")
    return text + "\n", imported == "True"


def test_every_module_is_named_after_the_core(text):
    top, *others = re.findall(r"^module (\S+?) ?\(", text, re.MULTILINE)
    assert top == module_name(CORE) == "ecc_fast"
    assert others
    assert all(re.fullmatch(r"ecc_fast__\w+", name) for name in others)


def test_every_port_names_its_interface_for_vivado(text):
    header = text[text.index("(\n") : text.index("\n);")]
    interfaces = {}
    for declaration in header.split(",\n"):
        port = declaration.split()[-1]
        interfaces[port] = re.search(r'X_INTERFACE_INFO = "xilinx.com:(.*?)"', declaration)[1]
    assert interfaces.pop("aclk") == "signal:clock:1.0 aclk CLK"
    assert interfaces.pop("aresetn") == "signal:reset:1.0 aresetn RST"
    assert interfaces.pop("irq") == "signal:interrupt:1.0 irq INTERRUPT"
    assert {port[:5] for port in interfaces} == {"s_axi", "m_axi"}
    for port, interface in interfaces.items():
        assert interface == f"interface:aximm:1.0 {port[:5].upper()} {port[6:].upper()}"
    assert "ASSOCIATED_BUSIF S_AXI:M_AXI" in header
    assert "FREQ_HZ" not in header


def test_a_warm_start_does_not_import_amaranth(text):
    assert generate(ROOT) == (text, False)


@pytest.mark.full
def test_the_text_follows_the_source_but_not_its_place(text, tmp_path):
    for package in ("hw", "overlay"):
        shutil.copytree(ROOT / package, tmp_path / package)
    with (tmp_path / "hw" / "top.py").open("a") as source:
        source.write("# An edit that changes no hardware.\n")
    cache = tmp_path / "cache"
    shutil.copytree(cache_directory() / "verilog", cache / "verilog")
    assert generate(tmp_path, PYNQ_ECC_CACHE=str(cache), PYTHONHASHSEED="1") == (text, True)

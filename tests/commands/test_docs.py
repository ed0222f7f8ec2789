"""The examples on the API and command pages run as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import pynq_driver as ecc

ROOT = Path(__file__).parents[2]


def examples(page, language):
    text = (ROOT / "docs" / page).read_text()
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert found
    return "\n".join(found)


@pytest.mark.parametrize(
    "page",
    ["../README.md", "api.md", "methods.md", "performance.md", "programming.md", "protocols.md"],
)
def test_python_examples(page):
    exec(compile(examples(page, "python"), page, "exec"), {})


def test_the_api_page_names_all_that_is_public():
    words = set(re.findall(r"\w+", (ROOT / "docs" / "api.md").read_text()))
    classes = ecc.Device, ecc.PrivateKey, ecc.PublicKey, ecc.Curve
    members = {name for cls in classes for name in vars(cls) if not name.startswith("_")}
    assert {*ecc.__all__, *members} <= words


@pytest.mark.parametrize("page", ["cli.md", "programming.md"])
def test_command_examples(tmp_path, page):
    script = f'pynq-ecc() {{ "{sys.executable}" -m pynq_driver "$@"; }}\n' + examples(page, "sh")
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run(["bash", "-e", "-c", script], cwd=tmp_path, env=environment, check=True)

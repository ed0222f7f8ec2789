"""The releases of pyca/cryptography that a board may have, as docs/board.md lists them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.commands.processes import ENVIRONMENT


@pytest.mark.full
@pytest.mark.parametrize(("version", "failing"), [("3.4.8", ["certificates"]), ("36.0.2", [])])
def test_what_works(tmp_path, version, failing):
    install = ["install", "--no-deps", "--target", tmp_path / "old", f"cryptography=={version}"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    path = os.pathsep.join([str(tmp_path / "old"), ENVIRONMENT["PYTHONPATH"]])
    script = Path(__file__).with_name("with_old_cryptography.py")
    printed = subprocess.check_output(
        [sys.executable, script], cwd=tmp_path, env=ENVIRONMENT | {"PYTHONPATH": path}, text=True
    )
    assert printed.split() == [version, *failing]

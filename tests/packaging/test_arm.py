"""The board is a 32-bit machine: a sample of the tests on an emulated one, and `make bench-arm`."""

import json
import shutil
import subprocess

import pytest

from scripts.arm.__main__ import main
from scripts.arm.machine import CHECKOUT, Machine
from scripts.arm.rows import ROWS

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(
        not all(map(shutil.which, ("apt-get", "qemu-arm"))), reason="it needs Debian's qemu-user"
    ),
]

SAMPLE = [
    "tests/keys/test_single_calls.py",
    "tests/keys/test_batches.py",
    "tests/keys/test_nonces.py",
    "tests/promises/test_stored_programs.py",
]
# The other back ends, and the tests that start another Python, which the emulated one cannot.
LEFT_OUT = ["rtl", "virtual", "software", "verilog", "importing", "needs_neither"]


@pytest.mark.parametrize("file", SAMPLE)
def test_the_tests_pass_on_a_32_bit_arm(file, tmp_path):
    machine = Machine()
    options = ["-q", "-x", "-p", "no:cacheprovider", "-k", f"not ({' or '.join(LEFT_OUT)})"]
    result = subprocess.run(
        [*machine.python(), "-m", "pytest", *options, file],
        env=machine.environment(tmp_path),
        cwd=CHECKOUT,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_row_is_counted_down_to_the_cores_registers(capsys):
    main(["--curve", "P-256", "--batch", "64", "--json"])
    figures = {each["row"]: each for each in json.loads(capsys.readouterr().out)}
    assert figures.keys() == ROWS.keys()
    # A job holds at least a ticket and a digest, and its answer r and s.
    assert figures["sign"]["words_written"] > 16 and figures["sign"]["words_read"] > 16
    assert figures["sign"]["instructions"] < figures["adapter"]["instructions"]
    assert figures["sign"]["pyca_instructions"] < figures["verify"]["pyca_instructions"]
    assert figures["import"]["words_written"] == 0 < figures["start"]["words_written"]

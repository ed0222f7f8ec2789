import pytest

from pynq_driver.cli import main

CUBE = ".modulus 23\n.input x\n.output y\nISZERO z, x\nFAULT z, bits=5\nMUL y, x, x\nMUL y, y, x\n"


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """`fast` with a short curve, one whose order is not whole bytes, and a user's program."""
    folder = tmp_path_factory.mktemp("export")
    (folder / "my-cube.s").write_text(CUBE)
    options = ["--curve", "P-256", "--curve", "P-521", "--program", str(folder / "my-cube.s")]
    assert main(["export", *options, "--out", str(folder / "out")]) == 0
    return folder / "out"

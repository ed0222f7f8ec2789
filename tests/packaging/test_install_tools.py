"""The script that finds system tools, with stand-ins for the package managers."""

import shutil
import subprocess

import pytest

VERILATOR = "printf '#!/bin/sh\\necho Verilator 5.006\\n' >{0}/verilator; chmod +x {0}/verilator"


class Machine:
    """A checkout, and a PATH with nothing on it but a few shell utilities."""

    def __init__(self, directory, root):
        self.bin = directory / "bin"
        self.bin.mkdir()
        self.scripts = shutil.copytree(root / "scripts", directory / "scripts")
        for name in ("chmod", "dirname", "env", "mkdir", "sed"):
            (self.bin / name).symlink_to(shutil.which(name))
        self.add("id", "echo 0")

    def add(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def add_apt(self, version):
        self.add("apt-cache", f"echo '  Candidate: {version}'")
        self.add("apt-get", f'case "$*" in install*verilator) {VERILATOR.format(self.bin)};; esac')

    def add_conda(self):
        self.add("micromamba", f"mkdir -p $5/bin; {VERILATOR.format('$5/bin')}")

    def install_verilator(self):
        return subprocess.run(
            ["/bin/sh", self.scripts / "install-tools.sh", "verilator"],
            env={"PATH": str(self.bin)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )


@pytest.fixture
def machine(tmp_path, pytestconfig):
    return Machine(tmp_path, pytestconfig.rootpath)


@pytest.mark.parametrize(
    ("user", "debians_version", "source"),
    [(0, "5.006-3", "Debian"), (0, "4.038-1", "conda-forge"), (1000, "5.006-3", "conda-forge")],
)
def test_it_says_what_it_installs_and_does_so_once(machine, user, debians_version, source):
    machine.add("id", f"echo {user}")
    machine.add_apt(debians_version)
    machine.add_conda()
    first, second = machine.install_verilator(), machine.install_verilator()
    [said] = [line for line in first.stdout.splitlines() if line.startswith("Installing")]
    assert source in said
    assert "verilator" in said
    assert (first.returncode, second.returncode, second.stdout) == (0, 0, "")


def test_it_fails_where_only_an_old_verilator_can_be_had(machine):
    machine.add("verilator", "echo Verilator 4.038")
    machine.add_apt("4.038-1")
    result = machine.install_verilator()
    assert result.returncode == 1
    assert "Could not install: verilator" in result.stderr

"""`build --dist`: from a PC with no make and no POSIX shell to wheels for the board."""

import base64
import csv
import hashlib
import shutil
import subprocess
import sys
import zipfile

import pytest
from packaging.requirements import Requirement

from overlay import vivado as running
from overlay import wheels
from overlay.errors import ToolError
from pynq_driver.cli import main

AS_ON_WINDOWS = """
import os, runpy, signal, subprocess, sys
import filelock, numpy, platformdirs  # They adapt themselves, by the name of the system.
for module in ("fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"):
    sys.modules[module] = None
for name in ("fchmod", "fork", "geteuid", "getuid", "register_at_fork", "uname", "O_NONBLOCK"):
    delattr(os, name)
for name in ("SIGALRM", "SIGHUP", "SIGPIPE"):
    delattr(signal, name)
import overlay.wheels
overlay.wheels.download_dependencies = lambda *_: None
runpy.run_module("pynq_driver", run_name="__main__")
"""


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setattr(wheels, "download_dependencies", lambda *_: None)
    folders = ["--out", str(tmp_path / "out"), "--dist", str(tmp_path / "dist")]
    return lambda *options: main(["build", *folders, *options])


def wheel_in(tmp_path):
    [path] = (tmp_path / "dist").iterdir()
    return zipfile.ZipFile(path)


def test_the_wheel_is_whole_and_holds_the_overlay_as_built(build, vivado, tmp_path, monkeypatch):
    monkeypatch.setenv("SETUP_SLACK", "-1")
    assert build() == 0
    wheel = wheel_in(tmp_path)
    for name in ("ecc_fast.bit", "ecc_fast.hwh"):
        packed = wheel.read(f"pynq_driver/bitstreams/{name}")
        assert packed == (tmp_path / "out" / name).read_bytes()
    texts = {name.split("/")[1]: wheel.read(name) for name in wheel.namelist() if "-info" in name}
    record = {row[0]: row[1] for row in csv.reader(texts["RECORD"].decode().splitlines())}
    assert record.keys() == set(wheel.namelist())
    digest = base64.urlsafe_b64encode(hashlib.sha256(packed).digest()).rstrip(b"=").decode()
    assert record["pynq_driver/bitstreams/ecc_fast.hwh"] == f"sha256={digest}"
    assert b"pynq_driver.bitstreams" in texts["entry_points.txt"]

    lines = texts["METADATA"].decode().splitlines()
    needs = [Requirement(line[15:]) for line in lines if line.startswith("Requires-Dist: ")]
    always = {need.name for need in needs if need.marker is None}
    assert {"numpy", "tqdm"} <= always <= {"numpy", *wheels.BOARD_NEEDS}
    assert all("extra" in str(need.marker) for need in needs if need.marker)


def test_the_wheel_has_each_source_file_of_whatever_kind(tmp_path, pytestconfig):
    listing = ["git", "ls-files", "hw", "overlay", "pynq_driver", ":!*.gitignore"]
    tracked = subprocess.run(listing, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    if not tracked.stdout:
        pytest.skip("this is not a git checkout")
    packed = set(zipfile.ZipFile(wheels.write_wheel(tmp_path, [])[0]).namelist())
    assert set(tracked.stdout.split()) <= packed
    assert not [name for name in packed if name.endswith(".pyc")]


def test_an_install_that_predates_a_dependency_is_not_packed(tmp_path, monkeypatch):
    monkeypatch.setattr(wheels, "BOARD_NEEDS", (*wheels.BOARD_NEEDS, "newcomer"))
    with pytest.raises(ToolError, match="before it needed newcomer: run pip install again"):
        wheels.write_wheel(tmp_path, [])
    assert not list(tmp_path.iterdir())


@pytest.mark.full
def test_the_overlays_of_other_cores_stay_in_the_wheel(build, vivado, tmp_path, capsys):
    assert build("--core", "lowpower") == build() == 0
    assert "with ecc_fast.bit, ecc_lowpower.bit." in capsys.readouterr().out
    assert "pynq_driver/bitstreams/ecc_lowpower.hwh" in wheel_in(tmp_path).namelist()


def test_a_wheel_loses_nothing_unless_forced(build, vivado, tmp_path, capsys):
    assert build() == 0
    [path] = (tmp_path / "dist").iterdir()
    (tmp_path / "out" / "ecc_fast.bit").write_bytes(b"another build")
    for before in (path.read_bytes(), b"notes"):
        path.write_bytes(before)
        assert build("--no-vivado") == 2 and "--force" in capsys.readouterr().err
        assert path.read_bytes() == before
    assert build("--no-vivado", "--force") == 0
    assert wheel_in(tmp_path).read("pynq_driver/bitstreams/ecc_fast.bit") == b"another build"


def test_a_bitstream_is_packed_again_after_a_failed_download(
    build, vivado, tmp_path, monkeypatch, capsys
):
    def offline(*_):
        raise ToolError("pip failed")

    monkeypatch.setenv("SETUP_SLACK", "-1")
    with monkeypatch.context() as patch:
        patch.setattr(wheels, "download_dependencies", offline)
        assert build() == 3
    assert "try again with --no-vivado" in capsys.readouterr().err
    assert build("--no-vivado") == 0
    assert len(vivado.calls("write_bitstream")) == 1


def test_there_is_nothing_to_pack_without_a_bitstream(build, tmp_path, capsys):
    assert build("--no-vivado") == 2
    assert "--dist needs Vivado" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_it_needs_no_other_program_and_nothing_of_posix(vivado, tmp_path, monkeypatch):
    script = vivado.executable.read_text().replace("tclsh", shutil.which("tclsh"))
    vivado.executable.write_text(script)
    monkeypatch.setenv("PATH", str(vivado.executable.parent))
    options = ["build", "--board", "kv260", "--out", tmp_path / "out", "--dist", tmp_path / "dist"]
    subprocess.run([sys.executable, "-c", AS_ON_WINDOWS, *options], check=True)
    assert "pynq_driver/bitstreams/ecc_fast.bit" in wheel_in(tmp_path).namelist()


def test_windows_runs_the_batch_file_and_notices_errors_without_its_status(
    vivado, tmp_path, monkeypatch
):
    batch = vivado.executable.with_suffix(".bat")
    batch.write_text("#!/bin/sh\necho 'ERROR: no licence'\n")
    batch.chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setattr(running, "sys", type("Windows", (), {"platform": "win32"}))
        assert running.find_vivado() == str(batch)
    with pytest.raises(ToolError, match="Vivado failed: no licence"):
        running.run_vivado(str(batch), tmp_path / "ecc_fast.tcl", print)

import fcntl
import os
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import pynq_driver as ecc
from overlay import cache
from overlay.cache import cache_directory, cached
from overlay.errors import ToolError
from overlay.simulator import missing_tools

# Builds in two halves, and waits for a line of input between them.
BUILDER = """
from overlay.cache import cached

def build(directory):
    (directory / "first").touch()
    print("building", flush=True)
    input()
    (directory / "second").touch()

print(cached("thing", ["input"], build))
"""


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("PYNQ_ECC_CACHE", str(tmp_path / "cache"))


def start_builder():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    root = Path(__file__).parents[2]
    return subprocess.Popen([sys.executable, "-c", BUILDER], cwd=root, text=True, **pipes)


def waits(builder):
    """By the first thing that it says, on either stream."""
    ready, _, _ = select.select([builder.stdout, builder.stderr], [], [])
    return "Waiting" in ready[0].readline()


def contents(directory):
    return sorted(path.name for path in Path(directory).iterdir() if path.name != cache._SEAL)


def test_each_set_of_inputs_is_built_once():
    builds = []
    entries = [cached("thing", inputs, builds.append) for inputs in (["ab"], ["a", "b"], ["ab"])]
    assert entries[0] == entries[2] != entries[1]
    assert len(builds) == 2


def test_a_second_builder_waits_and_takes_the_firsts_result():
    with start_builder() as first:
        assert first.stdout.readline() == "building\n"
        with start_builder() as second:
            assert waits(second)
            entry, _ = first.communicate("\n")
            assert second.communicate()[0] == entry
    assert contents(entry.strip()) == ["first", "second"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_build_leaves_nothing_that_is_used(ending):
    with start_builder() as builder:
        assert builder.stdout.readline() == "building\n"
        builder.send_signal(ending)
    entry = cached("thing", ["input"], lambda directory: (directory / "again").touch())
    assert contents(entry) == ["again"]
    assert set(contents(entry.parent)) <= {entry.name, f"{entry.name}.lock"}


def test_a_waiting_builder_takes_over_from_one_that_is_killed():
    with start_builder() as first:
        assert first.stdout.readline() == "building\n"
        with start_builder() as second:
            assert waits(second)
            first.kill()
            entry = second.communicate("\n")[0].split("\n")[1]
    assert contents(entry) == ["first", "second"]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_during_a_build_does_not_keep_its_lock():
    def fork(directory):
        if (child := os.fork()) == 0:
            os.read(waiting, 1)
            os._exit(0)
        children.append(child)

    children, (waiting, ending) = [], os.pipe()
    entry = cached("thing", [], fork)
    try:
        with entry.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    finally:
        os.write(ending, b".")
        os.waitpid(children[0], 0)


def test_a_cache_that_cannot_be_written_names_the_way_out():
    cache_directory().touch()
    with pytest.raises(ToolError, match="PYNQ_ECC_CACHE"):
        cached("thing", [], print)


def test_the_default_is_the_users_cache_directory(monkeypatch, tmp_path):
    monkeypatch.delenv("PYNQ_ECC_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_directory() == tmp_path / "pynq-ecc"


def build_two_files(directory):
    (directory / "inner").mkdir()
    for name in ("outer.v", "inner/library.so"):
        (directory / name).write_bytes(b"x" * 1000)


DAMAGE = {
    "cut short": lambda entry: os.truncate(entry / "outer.v", 400),
    "altered": lambda entry: (entry / "inner/library.so").write_bytes(b"y" * 1000),
    "a file is gone": lambda entry: (entry / "outer.v").unlink(),
    "no seal": lambda entry: (entry / cache._SEAL).unlink(),
    "a file in its place": lambda entry: (shutil.rmtree(entry), entry.touch()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_built_again(damage):
    DAMAGE[damage](cached("thing", [], build_two_files))
    entry = cached("thing", [], build_two_files)
    for name in ("outer.v", "inner/library.so"):
        assert (entry / name).read_bytes() == b"x" * 1000


def test_what_was_used_longest_ago_makes_room(monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 7000)
    foreign = cache_directory() / "photos" / ("a" * 32)
    foreign.mkdir(parents=True)
    build_two_files(foreign)
    entries = [cached(kind, [], build_two_files) for kind in "abc"]
    for age, entry in enumerate([foreign, *entries]):
        for path in entry.rglob("*"):
            os.utime(path, (age, age))
    cached("a", [], pytest.fail)
    entries.append(cached("d", [], build_two_files))
    assert [entry.exists() for entry in entries] == [True, False, True, True]
    assert foreign.exists()


@pytest.fixture(params=["no home", "unwritable"])
def no_cache(request, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "PYNQ_ECC_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    if request.param == "no home":
        monkeypatch.setattr("pwd.getpwuid", lambda uid: {}[uid])
    else:
        monkeypatch.setenv("HOME", "/dev/null/home")


def test_without_a_cache_best_is_the_model_and_rtl_says_why(no_cache):
    if missing_tools():
        pytest.skip("no simulator can be built here anyway")
    with ecc.connect("best") as device:
        assert device.backend == "model"
    with pytest.raises(ecc.BackendUnavailable, match=r"cache.*PYNQ_ECC_CACHE"):
        ecc.connect("rtl")
    assert os.listdir() == []


def test_reading_an_entry_loads_nothing_that_builds():
    cached("thing", [], build_two_files)
    reader = (
        "import sys; from overlay.cache import cached; cached('thing', [], None); "
        "assert not {'filelock', 'importlib.metadata'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", reader], cwd=Path(__file__).parents[2], check=True)


def test_an_old_verilator_counts_as_missing(monkeypatch, tmp_path):
    verilator = tmp_path / "verilator"
    verilator.write_text("#!/bin/sh\necho Verilator 4.038 2020-07-11\n")
    verilator.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Verilator 5 or later (found Verilator 4.038 2020-07-11)" in missing_tools()

"""`pynq-ecc notebooks`."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request

import pytest

from pynq_driver.cli import main, notebooks
from scripts.notebook_outputs import NOTEBOOKS, notebook_paths


def contents(directory):
    files = (path for path in directory.rglob("*") if path.suffix in (".ipynb", ".md"))
    return {
        path.relative_to(directory): path.read_bytes()
        for path in files
        if ".ipynb_checkpoints" not in path.parts
    }


def test_solutions_come_only_on_request(tmp_path):
    lessons = tmp_path / "new" / "lessons"
    assert main(["notebooks", str(lessons)]) == 0
    assert sorted(each.name for each in lessons.iterdir()) == [p.name for p in notebook_paths()]
    assert main(["notebooks", str(lessons), "--solutions"]) == 0
    assert contents(lessons) == contents(NOTEBOOKS)


def test_a_students_work_is_kept(tmp_path, capsys):
    edited, emptied, linked, same, deleted = (tmp_path / p.name for p in notebook_paths()[:5])
    main(["notebooks", str(tmp_path)])
    edited.write_bytes(b"my work")
    emptied.write_bytes(b"")
    deleted.unlink()
    linked.unlink()
    linked.symlink_to(tmp_path / "nowhere")
    capsys.readouterr()

    assert main(["notebooks", str(tmp_path)]) == 0
    said = dict(line.split(": ") for line in capsys.readouterr().out.splitlines())
    assert [said[str(path)].split()[0] for path in (edited, emptied, linked, same, deleted)] == [
        *["kept,"] * 3,
        "already",
        "copied",
    ]
    assert (edited.read_bytes(), emptied.read_bytes(), linked.exists()) == (b"my work", b"", False)


def test_a_file_is_no_directory(tmp_path, capsys):
    (file := tmp_path / "file").write_bytes(b"mine")
    assert main(["notebooks", str(file)]) == 2
    assert "is not a directory" in capsys.readouterr().err
    assert file.read_bytes() == b"mine"


def test_opening_names_the_extra_that_it_lacks(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(notebooks, "find_spec", lambda name: None)
    assert main(["notebooks", str(tmp_path), "--open"]) == 3
    assert "`notebooks` extra" in capsys.readouterr().err


@pytest.mark.full
def test_opening_serves_the_copies_to_whoever_has_the_token(tmp_path):
    def listing(token):
        url = f"http://127.0.0.1:{port}/api/contents?token={token}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            return sorted(each["name"] for each in json.load(answer)["content"])

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    runtime = tmp_path / "runtime"
    environment = os.environ | {
        "JUPYTER_PORT": str(port),
        "JUPYTER_TOKEN": "lessons",
        "JUPYTER_CONFIG_DIR": str(tmp_path / "settings"),
        "JUPYTER_RUNTIME_DIR": str(runtime),
        "BROWSER": "true",
    }
    command = [sys.executable, "-m", "pynq_driver", "notebooks", tmp_path / "lessons", "--open"]
    with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not list(runtime.glob("jpserver-*.html")):
                time.sleep(0.2)
            assert listing("lessons") == [path.name for path in notebook_paths()]
            with pytest.raises(urllib.error.HTTPError, match="403"):
                listing("another")
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 0

"""The board page's examples, on the virtual board."""

import shutil

from tests.commands.test_docs import examples


def test_the_examples_run(installed, tmp_path, monkeypatch):
    # PYNQ finds an installed overlay by its bare name, which here the working directory stands for.
    monkeypatch.chdir(shutil.copytree(installed.parent, tmp_path / "work"))
    names = {}
    exec(compile(examples("board.md", "python"), "board.md", "exec"), names)
    assert names["device"].last_run.cycles and names["signature"]

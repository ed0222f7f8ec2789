"""The manual's examples run as they are printed, its links lead somewhere, and it is complete."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import pynq_driver as ecc
from pynq_driver.cli import main

ROOT = Path(__file__).parents[2]
PAGES = sorted(path.relative_to(ROOT / "docs").as_posix() for path in ROOT.glob("docs/**/*.md"))
RUN_ELSEWHERE = {"board.md", "development/own-core.md", "service.md"}
"""They need a board, a service or a file beside them, and their own tests set those up."""


def text_of(page):
    return (ROOT / "docs" / page).read_text("utf-8")


def examples(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)
    assert found
    return "\n".join(found)


@pytest.mark.parametrize(
    "page",
    [p for p in ("../README.md", *PAGES) if "```python" in text_of(p) and p not in RUN_ELSEWHERE],
)
def test_python_examples(page):
    exec(compile(examples(page, "python"), page, "exec"), {})


@pytest.mark.parametrize("page", ["cli.md", "development/assembly.md"])
def test_command_examples(tmp_path, page):
    script = f'pynq-ecc() {{ "{sys.executable}" -m pynq_driver "$@"; }}\n' + examples(page, "sh")
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run(["bash", "-e", "-c", script], cwd=tmp_path, env=environment, check=True)


def test_the_api_page_names_all_that_is_public():
    words = set(re.findall(r"\w+", text_of("api.md")))
    classes = ecc.Device, ecc.PrivateKey, ecc.PublicKey, ecc.Curve
    members = {name for cls in classes for name in vars(cls) if not name.startswith("_")}
    assert {*ecc.__all__, *members} <= words


def help_of(capsys, *command):
    with pytest.raises(SystemExit):
        main([*command, "--help"])
    return capsys.readouterr().out


def test_the_manual_names_every_command_and_option(capsys):
    commands = re.findall(r"^    (\w+)", help_of(capsys), re.MULTILINE)
    assert len(commands) > 15
    assert [each for each in commands if f"`{each}" not in text_of("cli.md")] == []
    options = {
        option
        for command in commands
        for option in re.findall(r"^  (--[\w-]+)", help_of(capsys, command), re.MULTILINE)
    }
    assert options - set(re.findall(r"--[\w-]+", "".join(map(text_of, PAGES)))) == set()


def test_the_instruction_set_page_is_current():
    page = runpy.run_path(str(ROOT / "scripts" / "isa_page.py"))["page"]
    assert page() + "\n" == text_of("development/isa.md"), "run make isa-page"


def anchors(path):
    titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", ["../README.md", *PAGES])
def test_links(page):
    path = (ROOT / "docs" / page).resolve()
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = path.parent / name if name else path
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_each_page_once():
    manual = text_of("../README.md").partition("\n## Manual\n")[2]
    listed = re.findall(r"\]\(docs/(.*?)\)", manual)
    assert sorted(listed) == PAGES

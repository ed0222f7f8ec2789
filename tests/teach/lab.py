"""JupyterLab on the loopback address, driven in headless Chromium."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import nbformat
import pytest

from scripts.notebook_outputs import NOTEBOOKS

sync_api = pytest.importorskip("playwright.sync_api", reason="only the long tests install it")
expect = sync_api.expect

_PATIENCE_SECONDS = 240
_QUIET_BROWSER = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
# No news, update check or list of extensions is fetched.
_QUIET_LAB = {
    "news_url": None,
    "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
    "extension_manager": "readonly",
}
PICTURE = ".jp-OutputArea img:visible"
_CELLS = [
    "from pynq_driver import teach\nteach.explore_walk()",
    "teach.explore_multiplication()",
    'teach.plot_digits(45, ["naf"])',
]


@contextmanager
def _server(python, directory):
    """Its address and token."""
    token, home = secrets.token_hex(16), directory / ".jupyter"
    home.mkdir(exist_ok=True)
    with socket.socket() as probe:  # Given port 0, an old server does not tell which it took.
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = {"ip": "127.0.0.1", "port": port, "allow_root": True}
    settings = {"ServerApp": server, "LabApp": _QUIET_LAB}
    (home / "jupyter_server_config.json").write_text(json.dumps(settings))
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    environment = os.environ | dict.fromkeys(folders, str(home)) | {"JUPYTER_TOKEN": token}
    environment["PATH"] = f"{os.path.dirname(python)}{os.pathsep}{os.environ['PATH']}"
    log = home / "log"
    with log.open("wb") as output:
        command = [python, "-m", "jupyterlab", "--no-browser"]
        lab = subprocess.Popen(
            command, cwd=directory, env=environment, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while "Control-C" not in log.read_text() or not list(home.glob("jpserver-*.html")):
            assert lab.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        (running,) = home.glob("jpserver-*.json")
        yield f"http://127.0.0.1:{json.loads(running.read_text())['port']}", token
    finally:
        lab.terminate()
        lab.wait()


@contextmanager
def opened(python, directory, notebook):
    """The page of a notebook in `directory`. A last screenshot is left beside it."""
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=1000 * _PATIENCE_SECONDS)
    with _server(python, directory) as (address, token), sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_QUIET_BROWSER)
        page = browser.new_page(viewport={"width": 1400, "height": 1700})
        page.set_default_timeout(1000 * _PATIENCE_SECONDS)
        try:
            page.goto(f"{address}/lab/tree/{notebook}?token={token}")
            expect(page.get_by_text("| Idle")).to_be_visible()
            yield page
        finally:
            page.screenshot(path=directory / "last.png")
            browser.close()


def run_all(page):
    page.locator(".lm-MenuBar-itemLabel", has_text="Run").click()
    page.locator(".lm-Menu-itemLabel").get_by_text("Run All Cells", exact=True).click()


def drive_the_widgets(python, directory):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = list(map(nbformat.v4.new_code_cell, _CELLS))
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), directory / "a.ipynb")
    with opened(python, directory, "a.ipynb") as page:
        run_all(page)
        walk, steps, plain = (page.locator(".jp-CodeCell").nth(at) for at in range(3))
        expect(plain.locator(PICTURE)).to_have_count(1)

        picture = walk.locator(PICTURE)
        expect(picture).to_have_attribute("alt", "the walk to 23G = (1, 12)")
        before = picture.screenshot()
        track = walk.locator(".slider-container")
        handle = track.locator(".noUi-handle, .ui-slider-handle")
        handle.hover()
        page.mouse.down()
        box = track.bounding_box()
        page.mouse.move(box["x"] - 20, box["y"] + box["height"] / 2, steps=5)
        page.mouse.up()
        expect(picture).to_have_attribute("alt", "the walk to 1G = (4, 7)")
        assert picture.screenshot() != before

        k, picture = steps.locator("input[type=text]"), steps.locator(PICTURE)
        k.fill("twelve")
        k.press("Enter")
        expect(steps.get_by_role("alert")).to_contain_text("k must be a whole number")
        expect(picture).to_have_count(0)
        expect(page.get_by_text("Traceback")).to_have_count(0)
        page.screenshot(path=directory / "wrong.png")

        steps.locator("select").nth(2).select_option(label="ladder")
        k.fill("12")
        k.press("Enter")
        expect(picture).to_have_attribute("alt", "the steps of ladder")
        expect(steps.get_by_role("alert")).to_have_count(0)


def read_without_running(python, directory):
    name = "02_curves_by_hand.ipynb"
    shutil.copy(NOTEBOOKS / name, directory)
    with opened(python, directory, name) as page:
        page.set_viewport_size({"width": 1400, "height": 9000})  # Only cells in view are drawn.
        for call in ("teach.plot_curve(", "teach.explore_addition(", "teach.explore_walk("):
            cell = page.locator(".jp-CodeCell", has_text=call)
            expect(cell.locator(PICTURE)).to_have_count(1)


def copy_an_open_notebook(python, directory):
    """The copy has no kernel of its own yet, while the original's widget lives in the same page."""
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = [nbformat.v4.new_code_cell(_CELLS[0])]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), directory / "a.ipynb")
    with opened(python, directory, "a.ipynb") as page:
        run_all(page)
        expect(page.locator(".jp-OutputArea select")).to_have_count(1)
        expect(page.locator(".pynq-ecc-still")).to_be_hidden()
        _save(page)
        shutil.copy(directory / "a.ipynb", directory / "copy.ipynb")
        page.locator(".jp-DirListing-item", has_text="copy.ipynb").dblclick()
        expect(page.locator(".pynq-ecc-still")).to_have_count(2)
        expect(page.locator(".pynq-ecc-still:visible")).to_have_count(1)


def _save(page):
    with page.expect_response(
        lambda response: response.request.method == "PUT" and "a.ipynb" in response.url
    ):
        page.keyboard.press("Control+s")


def reopen_after_a_run(python, directory):
    """A saved widget's kernel is gone the next day."""
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(_CELLS[0])], metadata=kernel
    )
    first, second = directory / "first", directory / "second"
    first.mkdir(), second.mkdir()
    nbformat.write(notebook, first / "a.ipynb")
    with opened(python, first, "a.ipynb") as page:
        run_all(page)
        expect(page.locator(".jp-OutputArea select")).to_have_count(1)
        expect(page.locator(".pynq-ecc-still")).to_have_count(1)
        expect(page.locator(PICTURE)).to_have_count(1)
        _save(page)
    # With the first server's signatures, so that the notebook is trusted, as one's own is.
    shutil.copytree(
        first, second, dirs_exist_ok=True, ignore=shutil.ignore_patterns("jpserver-*", "lab")
    )
    with opened(python, second, "a.ipynb") as page:
        expect(page.get_by_text("Error displaying widget")).to_have_count(1)
        expect(page.get_by_text("Error displaying widget")).to_be_hidden()
        expect(page.locator(PICTURE)).to_have_count(1)

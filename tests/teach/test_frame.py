"""What all plots and widgets share."""

import base64
import io
import re
import subprocess
import sys
from unittest import mock

import matplotlib
import pytest
from IPython.core.formatters import DisplayFormatter
from PIL import Image

import pynq_driver as ecc
from pynq_driver import teach
from pynq_driver.teach.exercises import JUDGES
from pynq_driver.teach.figure import drawing
from pynq_driver.teach.interactive import Explorer, slider, text, whole_number


def bar(height):
    with drawing("a bar", size=(2, 1.5)) as plot:
        plot.axes[0].bar([0], [height])
    return plot


def shown_by(explorer):
    with mock.patch("IPython.display.display") as display:
        explorer._ipython_display_()
    return [call.args[0] for call in display.call_args_list]


def test_only_teach_needs_the_extra_and_it_names_what_is_missing():
    script = """
import sys
import pynq_driver as ecc
ecc.connect("model").profile("sign", "P-192")._repr_html_()
assert not {"matplotlib", "ipywidgets"} & set(sys.modules)
sys.modules["matplotlib"] = sys.modules["ipywidgets"] = None
try:
    from pynq_driver import teach
except ecc.Error as error:
    print(error)
del sys.modules["matplotlib"]
from pynq_driver import teach
teach.plot_digits(5, ["naf"])._repr_png_()
assert "matplotlib.pyplot" not in sys.modules
try:
    teach.explore_digits()
except ImportError as error:
    print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    first, second = done.stdout.splitlines()
    assert "needs matplotlib" in first and "[notebooks]" in first
    assert "needs ipywidgets" in second


def test_the_manual_names_all_that_is_public_and_its_example_runs(pytestconfig):
    page = (pytestconfig.rootpath / "docs/course/notebooks.md").read_text("utf-8")
    assert set(teach.__all__) <= set(re.findall(r"\w+", page))
    with mock.patch.dict(JUDGES):
        exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)), {})


def test_a_plot_is_one_small_picture_whatever_the_users_settings():
    with matplotlib.rc_context({"savefig.bbox": "tight", "figure.facecolor": "black"}):
        shown, _ = DisplayFormatter().format(bar(1))
        assert matplotlib.rcParams["figure.facecolor"] == "black"
    assert set(shown) == {"image/png", "text/plain"}
    image = Image.open(io.BytesIO(shown["image/png"]))
    assert (image.size, image.mode) == ((200, 150), "P")
    assert min(image.convert("RGB").getpixel((0, 0))) > 250


def test_saving_overwrites_nothing_unasked(tmp_path):
    plot, path = bar(1), tmp_path / "bar.svg"
    path.write_bytes(b"mine")
    for refused, cause in [
        (path, "overwrite=True"),
        (tmp_path / "bar.doc", "must end in"),
        (tmp_path / "nowhere" / "bar.png", "cannot write"),
    ]:
        with pytest.raises(ecc.InvalidArgument, match=cause):
            plot.save(refused)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"mine"
    plot.save(path, overwrite=True)
    assert b"<svg" in path.read_bytes()


def test_a_widget_redraws_explains_and_recovers():
    explorer = Explorer(lambda n: bar(whole_number("n", n)), n=text("n", 3))
    live, still = shown_by(explorer)
    assert base64.b64decode(still["image/png"]) == explorer.shown._repr_png_()
    assert "application/vnd.jupyter.widget-view+json" in live

    explorer.controls["n"].value = "three"
    assert explorer.shown is None and "n must be a whole number" in explorer.message
    assert "<img" not in shown_by(explorer)[1]["text/html"]

    explorer.controls["n"].value = "0x10"
    assert not explorer.message and explorer.shown.axes[0].patches[0].get_height() == 16


def test_a_widget_says_that_it_is_working_and_escapes_text():
    explorer = Explorer(lambda k: f"<b>{k}", k=slider("k", 0, 9, 1))
    statuses = []
    explorer._status.observe(lambda change: statuses.append(change.new), names="value")
    explorer.controls["k"].value = 2
    assert statuses == ["<i>Working…</i>", ""]
    assert "&lt;b&gt;2" in shown_by(explorer)[1]["text/html"]


@pytest.mark.parametrize(
    ("typed", "value"), [(" 007 ", 7), ("0b101", 5), ("1_000", 1000), ("-3", -3), ("2**9 + 1", 513)]
)
def test_whole_numbers(typed, value):
    assert whole_number("k", typed) == value


@pytest.mark.parametrize("typed", ["", "1.5", "²", "2**9999", "1 # 2", "k"])
def test_what_is_no_whole_number(typed):
    with pytest.raises(ecc.InvalidArgument):
        whole_number("k", typed)

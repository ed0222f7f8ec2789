"""Controls and a function that draws, as one widget for ipywidgets 7.7 and 8."""

import base64
from collections.abc import Callable, Iterable
from html import escape
from typing import Any

from pynq_driver.custom.syntax import evaluate
from pynq_driver.errors import AssemblyError, Error, InvalidArgument
from pynq_driver.teach.extra import require
from pynq_driver.teach.figure import RED, Plot

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
_HIDE_DEAD_WIDGET = (
    "<style>.jp-OutputArea-child:has(+ .jp-OutputArea-child .pynq-ecc-still) "
    ".jp-OutputArea-output:not(:has(*)) {display: none}</style>"
)
"""JupyterLab leaves a line of bare text, "Error displaying widget", where the controls were."""
_HIDE_STILL = (
    "<style>:is(.jp-OutputArea, .output):has(.pynq-ecc-live) .pynq-ecc-still "
    "{display: none}</style>"
)
"""A live widget hides the still picture in its own cell, and none in another notebook."""
_CONTROL = {"style": {"description_width": "initial"}, "layout": {"margin": "2px 16px 2px 0"}}


def dropdown(label: str, options: Iterable[Any], value: Any) -> Any:
    """Make a labelled choice among options."""
    options = list(options)
    if value not in options:
        raise InvalidArgument(f"{label} must be one of {', '.join(map(str, options))}")
    labelled = [(str(option), option) for option in options]
    control = require("ipywidgets").Dropdown(
        description=label, options=labelled, value=value, **_CONTROL
    )
    control.layout.width = "max-content"
    return control


def slider(label: str, low: int, high: int, value: int) -> Any:
    """Make a labelled slider over whole numbers."""
    return require("ipywidgets").IntSlider(
        description=label, min=low, max=high, value=value, continuous_update=False, **_CONTROL
    )


def text(label: str, value: object) -> Any:
    """Also for long numbers, which a browser would round: read those with `whole_number`."""
    return require("ipywidgets").Text(
        description=label, value=str(value), continuous_update=False, **_CONTROL
    )


def whole_number(name: str, typed: str) -> int:
    """Read a number as a student typed it."""
    try:
        return evaluate(typed)
    except AssemblyError:
        raise InvalidArgument(
            f"{name} must be a whole number, such as 45, 0x2d, 0b101101 or 2**255 + 1"
        ) from None


class Explorer:
    """Draws again whenever one of its `controls` moves.

    `shown` is what was drawn last, or None while `message` says what is wrong with a value.
    """

    def __init__(self, draw: Callable[..., Any], **controls: Any) -> None:
        """`draw` takes each control's value by name, and raises an `Error` for a wrong one.

        It gives a `Plot`, text, anything with `_repr_html_`, or a list of those.
        """
        widgets = require("ipywidgets")
        self.controls = controls
        self.shown: Any = None
        self.message = ""
        self._draw = draw
        self._png = ""
        self._status = widgets.HTML(layout={"min_height": "28px"})
        self._picture = widgets.HTML()
        self._picture.add_class("jp-RenderedHTMLCommon")  # Tables look as in a cell's output.
        row = widgets.HBox(list(controls.values()), layout={"flex_flow": "row wrap"})
        self._box = widgets.VBox([row, self._status, self._picture, widgets.HTML(_HIDE_STILL)])
        self._box.add_class("pynq-ecc-live")
        self._refresh()
        for control in controls.values():
            control.observe(self._refresh, names="value")

    def _refresh(self, _change: object = None) -> None:
        self._status.value = "<i>Working…</i>"
        self.shown, self.message, picture = None, "", ""
        try:
            shown = self._draw(**{name: control.value for name, control in self.controls.items()})
            self.shown, picture = shown, self._html(shown)
        except Error as error:
            self.message = str(error)
        except BaseException as error:
            self.message = f"stopped by {type(error).__name__}"
            raise
        finally:
            self._picture.value = picture
            self._status.value = self.message and (
                f'<span role="alert" style="color:{RED}">{escape(self.message)}</span>'
            )

    def _html(self, shown: Any) -> str:
        if isinstance(shown, Plot):
            self._png = base64.b64encode(shown._repr_png_()).decode()
            source, alt = f"data:image/png;base64,{self._png}", escape(shown._description)
            return f'<img src="{source}" alt="{alt}" style="max-width:100%">'
        if hasattr(shown, "_repr_html_") and (html := shown._repr_html_()):
            return html
        if isinstance(shown, list):
            return "".join(f"<div>{self._html(part)}</div>" for part in shown)
        return f'<pre style="line-height:1.3">{escape(str(shown))}</pre>'

    def _ipython_display_(self) -> None:
        # A widget is gone once its kernel is, and Jupyter then shows no other form of that output.
        view = {"version_major": 2, "version_minor": 0, "model_id": self._box.model_id}
        for bundle in ({_WIDGET_VIEW: view, "text/plain": ""}, self._still()):
            require("IPython.display").display(bundle, raw=True)

    def _still(self) -> dict[str, str]:
        html = (
            f'<div class="pynq-ecc-still">{_HIDE_DEAD_WIDGET}'
            f"{self._status.value}{self._picture.value}"
            "<p><i>To get its controls, run the cells above and then this one.</i></p></div>"
        )
        picture = {"image/png": self._png} if isinstance(self.shown, Plot) else {}
        return {"text/plain": repr(self), "text/html": html, **picture}

    def __repr__(self) -> str:
        return f"<Explorer of {', '.join(self.controls)}>"

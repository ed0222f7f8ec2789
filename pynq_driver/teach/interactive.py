"""Controls and a function that draws, as one widget for ipywidgets 7.7 and 8."""

import base64
from collections.abc import Callable, Iterable
from html import escape
from typing import Any

from pynq_driver.errors import Error, InvalidArgument
from pynq_driver.teach.extra import require
from pynq_driver.teach.figure import RED, Plot

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
_CONTROL = {"style": {"description_width": "initial"}, "layout": {"margin": "2px 16px 2px 0"}}


def dropdown(label: str, options: Iterable[Any], value: Any) -> Any:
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
    return require("ipywidgets").IntSlider(
        description=label, min=low, max=high, value=value, continuous_update=False, **_CONTROL
    )


def text(label: str, value: object) -> Any:
    """Also for long numbers, which a browser would round: read those with `whole_number`."""
    return require("ipywidgets").Text(
        description=label, value=str(value), continuous_update=False, **_CONTROL
    )


def whole_number(name: str, typed: str) -> int:
    digits = typed.strip()
    try:
        return int(digits, 10 if digits.isdigit() else 0)
    except ValueError:
        raise InvalidArgument(
            f"{name} must be a whole number, such as 45, 0x2d or 0b101101"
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
        self._box = widgets.VBox([row, self._status, self._picture])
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

    def _repr_mimebundle_(self, **_options: Any) -> dict[str, Any]:
        # A viewer without a kernel falls back on the still picture.
        view = {"version_major": 2, "version_minor": 0, "model_id": self._box.model_id}
        bundle = {_WIDGET_VIEW: view, "text/plain": repr(self)}
        if isinstance(self.shown, Plot):
            return bundle | {"image/png": self._png}
        return bundle | {"text/html": self._status.value + self._picture.value}

    def __repr__(self) -> str:
        return f"<Explorer of {', '.join(self.controls)}>"

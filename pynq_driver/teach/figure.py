"""One look for all plots. Nothing here uses pyplot or leaves a setting of matplotlib changed."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from overlay.files import write_whole
from pynq_driver.errors import InvalidArgument
from pynq_driver.teach.extra import require

matplotlib = require("matplotlib")

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PURPLE, SKY, YELLOW = "#cc79a7", "#56b4e9", "#f0e442"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW)
INK, GREY, PALE = "#222222", "#888888", "#e4e4e4"

_DOTS_PER_INCH = 100
_PALETTE_SIZE = 64
_LOOK = {
    "font.size": 10,
    "text.color": INK,
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.prop_cycle": matplotlib.cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "grid.color": PALE,
    "legend.fontsize": 9,
    "legend.frameon": False,
}


def _look() -> Any:
    return require("matplotlib.style").context(["default", _LOOK])


class Plot:
    """A picture that shows itself in Jupyter. `figure` and the list `axes` are matplotlib's."""

    def __init__(self, description: str, figure: Any, axes: list[Any]) -> None:
        self._description = description
        self.figure = figure
        self.axes = axes

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes the format that the name ends in, such as .png, .svg or .pdf."""
        path = Path(path)
        kind, kinds = path.suffix[1:].lower(), self.figure.canvas.get_supported_filetypes()
        if kind not in kinds:
            raise InvalidArgument(f"{path} must end in a picture's format: .png, .svg or .pdf")
        content = self._repr_png_() if kind == "png" else self._render(kind)
        try:
            write_whole(path, content, replace=overwrite)
        except FileExistsError:
            raise InvalidArgument(f"{path} exists: pass overwrite=True to replace it") from None
        except OSError as error:
            raise InvalidArgument(f"cannot write {path}: {error.strerror}") from None

    def _render(self, kind: str) -> bytes:
        content = io.BytesIO()
        with _look():  # Ticks are made only now.
            self.figure.savefig(content, format=kind, dpi=_DOTS_PER_INCH)
        return content.getvalue()

    def _repr_png_(self) -> bytes:
        # A palette makes the file a third of the size. Pillow comes with matplotlib.
        pillow = require("PIL.Image")
        image = pillow.frombytes("RGBA", self.figure.canvas.get_width_height(), self._render("raw"))
        small = io.BytesIO()
        image.convert("RGB").quantize(_PALETTE_SIZE, pillow.MAXCOVERAGE).save(small, "png")
        return small.getvalue()

    def __repr__(self) -> str:
        return f"<Plot: {self._description}>"


@contextmanager
def drawing(
    description: str,
    rows: int = 1,
    columns: int = 1,
    *,
    size: tuple[float, float] = (8, 3.6),
    **subplots: Any,
) -> Iterator[Plot]:
    """A new plot of `size` inches, to draw on inside the block. `subplots` is matplotlib's."""
    # Whole pixels, so that the canvas and the rendered picture agree.
    inches = [round(side * _DOTS_PER_INCH / 25) / 4 for side in size]
    with _look():
        figure = require("matplotlib.figure").Figure(
            inches, dpi=_DOTS_PER_INCH, constrained_layout=True
        )
        require("matplotlib.backends.backend_agg").FigureCanvasAgg(figure)
        axes = figure.subplots(rows, columns, squeeze=False, **subplots)
        yield Plot(description, figure, list(axes.flat))

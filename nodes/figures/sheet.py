"""What the figures share: a canvas measured in pixels, plain text, and a bound on their size."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from comfy import model_management
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from numpy.typing import NDArray
from torch import Tensor

from ...frap_core.trace import History, Trace

T = TypeVar("T")
Note = Callable[[str], None]

DPI = 100
MAX_PIXELS = 2**24
"""In one IMAGE output, which is then 192 MiB."""
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b8860b", "#56b4e9", "#7e57c2", "#8c564b")
"""Each object's: the hues of js/frap.css, darker for a white page."""
_FONTS = ("DejaVu Sans", "Microsoft YaHei", "PingFang SC", "Noto Sans CJK JP", "Arial Unicode MS")


@functools.cache
def plain() -> dict[str, Any]:
    """Text properties that draw a user's words as typed, in any script that a font here has."""
    installed = {font.name for font in fontManager.ttflist}
    return {"parse_math": False, "usetex": False, "family": [f for f in _FONTS if f in installed]}


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def canvas(width: int, height: int) -> Figure:
    size = width / DPI, height / DPI
    return Figure(size, DPI, facecolor="white", layout="none")  # type: ignore[arg-type]


def render(figure: Figure) -> NDArray[np.uint8]:
    """-> (h, w, 3)"""
    model_management.throw_exception_if_processing_interrupted()
    agg = FigureCanvasAgg(figure)
    agg.draw()
    return np.array(agg.buffer_rgba())[..., :3]


def batch(figures: Iterable[Figure]) -> Tensor:
    """Figures of one size as an IMAGE."""
    return torch.from_numpy(np.stack([render(figure) for figure in figures])).float().div_(255)


def message(text: str) -> Tensor:
    """An IMAGE that says why there is nothing to draw."""
    figure = canvas(640, 128)
    figure.text(0.5, 0.5, text, ha="center", va="center", size=12, color="black", **plain())
    return batch([figure])


def within_budget(items: Sequence[T], pixels: int, what: str, note: Note) -> Sequence[T]:
    """The first items whose figures, of `pixels` each, fit in one output."""
    room = max(1, MAX_PIXELS // pixels)
    if len(items) > room:
        note(f"Only the first {room} of {len(items)} {what} are drawn. Use a smaller batch.")
    return items[:room]


def heading(trace: Trace, image: int, history: History | None = None) -> str:
    """Which image, method and prompt a figure is of, where there is more than one."""
    parts = [f"image {image + 1}"] if trace.images > 1 else []
    return " · ".join([*parts, history_name(trace, history)] if history else parts)


def history_name(trace: Trace, history: History) -> str:
    alike = [id(other) for other in trace.histories if other.method == history.method]
    method = "FRAP" if history.method == "frap" else history.method
    return f"{method} · prompt {alike.index(id(history)) + 1}" if len(alike) > 1 else method


class Tiles:
    """A grid of captioned pictures of one shape, under a title."""

    TITLE, CAPTION, GAP, MIN_WIDTH, MIN_CELL = 40, 42, 10, 560, 128

    def __init__(self, count: int, aspect: float, side: int) -> None:
        """`aspect` is a picture's width over its height, and `side` the longer of the two."""
        self.tile = max(1, round(side / max(1, aspect))), max(1, round(side * min(1, aspect)))
        self._cell = self.tile[0] + self.CAPTION + self.GAP, max(self.tile[1], self.MIN_CELL)
        rows = math.ceil(count / max(4, math.ceil(math.sqrt(count))))
        self._columns = math.ceil(count / rows)
        self._grid_width = self._columns * (self._cell[1] + self.GAP) - self.GAP
        self.width = max(self.MIN_WIDTH, self._grid_width + 2 * self.GAP)
        self.height = self.TITLE + rows * self._cell[0]
        self.pixels = self.width * self.height

    def draw(self, title: str, tiles: Iterable[tuple[NDArray[Any], str, str]]) -> Figure:
        """Each tile is its RGB pixels, of shape `self.tile`, and two lines of caption."""
        figure = canvas(self.width, self.height)
        self._write(figure, self.GAP, 12, title, size=12, weight="bold")
        letters = self._cell[1] // 9
        for number, (pixels, name, detail) in enumerate(tiles):
            row, column = divmod(number, self._columns)
            left = (self.width - self._grid_width) // 2 + column * (self._cell[1] + self.GAP)
            top = self.TITLE + row * self._cell[0]
            self._write(figure, left, top + 4, shorten(name, letters), size=10, weight="bold")
            self._write(figure, left, top + 22, shorten(detail, letters * 5 // 4), size=9)
            bottom = self.height - top - self.CAPTION - self.tile[0]
            figure.figimage(pixels, left, bottom, origin="upper")
        return figure

    def _write(self, figure: Figure, left: int, top: int, text: str, **style: Any) -> None:
        x, y = left / self.width, 1 - top / self.height
        figure.text(x, y, text, va="top", color="black", **style, **plain())

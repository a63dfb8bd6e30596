"""Where each object and modifier drew attention: FRAP's figure 11."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import interpolate

from ...frap_core.trace import History, Trace
from .sheet import MAX_PIXELS, Note, Tiles, batch, heading, message, within_budget

SIDES = (320, 256, 192, 128)
"""A tile's longer side: the largest at which every sheet fits in the output."""
COLOURS = colormaps["inferno"]
PICTURE_SHARE = 0.4


class _Sheet(NamedTuple):
    history: History
    image: int
    frames: slice


def heatmaps(trace: Trace, pictures: Tensor | None, show: str, step: int, note: Note) -> Tensor:
    """One sheet for each history and image, and with "every_step" for each recorded step."""
    if not trace.histories:
        return message("No heatmaps: FRAP measured no step of this run.")
    if pictures is not None and len(pictures) != trace.images:
        note(
            f"image holds {len(pictures)} pictures and the trace {trace.images}, so the heatmaps "
            "are drawn alone. Connect the pictures that this run made."
        )
        pictures = None
    sheets = [
        _Sheet(history, image, frames)
        for history in trace.histories
        for image in range(trace.images)
        for frames in _frames(history, show, step)
    ]
    height, width = trace.histories[0].maps.shape[3:] if pictures is None else pictures.shape[1:3]
    count = max(len(history.map_words) for history in trace.histories) + (pictures is not None)
    grids = [Tiles(count, width / height, side) for side in SIDES]
    grid = next((g for g in grids if g.pixels * len(sheets) <= MAX_PIXELS), grids[-1])
    shown = within_budget(sheets, grid.pixels, "heatmap sheets", note)
    return batch(_draw(trace, sheet, grid, pictures) for sheet in shown)


def _frames(history: History, show: str, step: int) -> list[slice]:
    if show == "average":
        return [slice(None)]
    nearest = int(np.abs(history.map_steps - step).argmin())
    frames = range(len(history.map_steps)) if show == "every_step" else [nearest]
    return [slice(frame, frame + 1) for frame in frames]


def _draw(trace: Trace, sheet: _Sheet, grid: Tiles, pictures: Tensor | None) -> Figure:
    history, image, frames = sheet
    maps = np.nan_to_num(history.maps[:, image].astype(np.float32), posinf=0, neginf=0)
    shown = maps[frames].mean(axis=0)
    top = max((shown if frames == slice(None) else maps).max(), 1e-6)
    scale = Normalize(0, top)  # one for all words and steps, so they compare
    picture = None
    if pictures is not None:
        channels = pictures[image].cpu().movedim(-1, 0)[:3].expand(3, -1, -1)
        picture = _resized(channels, grid).transpose(1, 2, 0).clip(0, 1)
    first, last = history.map_steps[frames][[0, -1]]
    when = f"step {first}" if first == last else f"mean of steps {first} to {last}"
    tiles = _tiles(history, shown, scale, picture, grid)
    figure = grid.draw(f"{heading(trace, image, history)} · {when}", tiles)
    box = (1 - 110 / grid.width, 1 - 18 / grid.height, 90 / grid.width, 10 / grid.height)
    bar = figure.colorbar(
        ScalarMappable(scale, COLOURS), figure.add_axes(box), orientation="horizontal"
    )
    bar.set_ticks([0, top], labels=["0", f"{top:.2g}"], size=8)
    return figure


def _tiles(
    history: History, maps: NDArray[Any], scale: Normalize, picture: Any, grid: Tiles
) -> Iterator[tuple[NDArray[Any], str, str]]:
    if picture is not None:
        yield picture, "picture", ""
    layout, objects = history.layout, len(history.layout.subjects)
    smooth = _resized(torch.from_numpy(maps), grid)
    for word, own, large in zip(history.map_words, maps, smooth, strict=True):
        pixels = COLOURS(scale(large))[..., :3]
        if picture is not None:
            grey = picture.mean(axis=2, keepdims=True)
            pixels = (1 - PICTURE_SHARE) * pixels + PICTURE_SHARE * grey
        name = layout.words[word].text
        if word >= objects:
            name += f" → {layout.words[layout.owners[word - objects]].text}"
        yield pixels, name, f"peak {own.max():.2g}"


def _resized(planes: Tensor, grid: Tiles) -> NDArray[np.float32]:
    """(plane, h, w) at a tile's size."""
    planes = planes[None].float().nan_to_num()
    return interpolate(planes, grid.tile, mode="bilinear", antialias=True)[0].numpy()

"""Where each object and modifier drew attention, as in FRAP's figure 11, and each one's place."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import interpolate, max_pool2d

from ...frap_core.trace import History, Trace
from .sheet import COLOURS, MAX_PIXELS, Note, Tiles, batch, heading, message, within_budget

SIDES = (320, 256, 192, 128)
"""A tile's longer side: the largest at which every sheet fits in the output."""
HEAT = colormaps["inferno"]
PICTURE_SHARE = 0.4
PLACE_EDGE = 0.5


class _Sheet(NamedTuple):
    history: History
    image: int
    frames: slice = slice(None)
    block: int | None = None
    """An index into `history.blocks`, for that block's own maps."""


def heatmaps(trace: Trace, pictures: Tensor | None, show: str, step: int, note: Note) -> Tensor:
    """A sheet for each history and image, times the steps or blocks that `show` asks for."""
    sheets = [
        sheet
        for history in trace.histories
        for image in range(trace.images)
        for sheet in _sheets(history, image, show, step)
    ]
    if not sheets:
        missing = "kept no single block's maps" if trace.histories else "measured no step"
        return message(f"No heatmaps: this run {missing}.")
    if pictures is not None and len(pictures) != trace.images:
        note(
            f"image holds {len(pictures)} pictures and the trace {trace.images}, so the heatmaps "
            "are drawn alone. Connect the pictures that this run made, or one frame of a video."
        )
        pictures = None
    height, width = trace.histories[0].maps.shape[3:] if pictures is None else pictures.shape[1:3]
    count = max(len(history.map_words) for history in trace.histories) + (pictures is not None)
    grids = [Tiles(count, width / height, side) for side in SIDES]
    grid = next((g for g in grids if g.pixels * len(sheets) <= MAX_PIXELS), grids[-1])
    shown = within_budget(sheets, grid.pixels, "heatmap sheets", note)
    return batch(_draw(trace, sheet, grid, pictures) for sheet in shown)


def _sheets(history: History, image: int, show: str, step: int) -> list[_Sheet]:
    if show == "average":
        return [_Sheet(history, image)]
    if show == "each_block":
        count = 0 if history.blocks is None else len(history.blocks)
        return [_Sheet(history, image, block=block) for block in range(count)]
    nearest = int(np.abs(history.map_steps - step).argmin())
    frames = range(len(history.map_steps)) if show == "every_step" else [nearest]
    return [_Sheet(history, image, slice(frame, frame + 1)) for frame in frames]


def _draw(trace: Trace, sheet: _Sheet, grid: Tiles, pictures: Tensor | None) -> Figure:
    history, image, frames, block = sheet
    first, last = history.map_steps[frames][[0, -1]]
    when = f"step {first}" if first == last else f"mean of steps {first} to {last}"
    title = [heading(trace, image, history), when]
    if block is not None and history.blocks is not None:
        title.insert(1, f"block {history.blocks[block]}")
    picture = None
    if pictures is not None:
        channels = pictures[image].cpu().movedim(-1, 0)[:3].expand(3, -1, -1)
        picture = _resized(channels, grid).movedim(0, -1).clamp(0, 1).numpy()
    return grid.draw(" · ".join(title), _tiles(sheet, picture, grid))


def _tiles(
    sheet: _Sheet, picture: NDArray[Any] | None, grid: Tiles
) -> Iterator[tuple[NDArray[Any], str, str]]:
    """Each word's tile has a scale of its own, from 0 to its highest value."""
    history, image, frames, block = sheet
    layout, objects = history.layout, len(history.layout.subjects)
    outlines = _outlines(sheet, grid)
    if picture is not None:
        yield _outlined(picture, outlines), "picture", "outlines: places" if outlines else ""
    if block is None or history.block_maps is None:
        maps = _finite(history.maps[frames, image]).mean(dim=0)
    else:
        maps = _finite(history.block_maps[block, image])
    for word, large in zip(history.map_words.tolist(), _resized(maps, grid), strict=True):
        pixels = HEAT((large / large.max().clamp_min(1e-12)).numpy())[..., :3]
        if picture is not None:
            grey = picture.mean(axis=2, keepdims=True)
            pixels = (1 - PICTURE_SHARE) * pixels + PICTURE_SHARE * grey
        owner = word if word < objects else layout.owners[word - objects]
        if owner in outlines:
            pixels = _outlined(pixels, {owner: outlines[owner]})
        if word >= objects:
            detail = f"describes {layout.words[owner].text}"
        else:
            detail = _presence(history, image, word, frames) if block is None else ""
        yield pixels, layout.words[word].text, detail


def _presence(history: History, image: int, word: int, frames: slice) -> str:
    """The report's own numbers for the first and the last of the steps shown."""
    ends = dict.fromkeys(history.map_steps[frames][[0, -1]].tolist())
    rows = [np.abs(history.step - step).argmin() for step in ends]
    return "presence " + " → ".join(f"{history.presence[row, image, word]:.2f}" for row in rows)


def _outlines(sheet: _Sheet, grid: Tiles) -> dict[int, NDArray[np.bool_]]:
    """By object, the edge of its place at the last step shown in which it had one."""
    if sheet.history.places is None:
        return {}
    outlines = {}
    for number, places in enumerate(
        _finite(sheet.history.places[sheet.frames, sheet.image]).unbind(1)
    ):
        if len(places := places[places.amax(dim=(1, 2)) > PLACE_EDGE]):
            outside = (_resized(places[-1:], grid) < PLACE_EDGE).float()
            outlines[number] = (max_pool2d(outside, 7, 1, 3) > outside)[0].numpy()
    return outlines


def _outlined(pixels: NDArray[Any], outlines: dict[int, NDArray[np.bool_]]) -> NDArray[Any]:
    pixels = pixels.copy()
    for number, edge in outlines.items():
        pixels[edge] = to_rgb(COLOURS[number % len(COLOURS)])
    return pixels


def _finite(values: NDArray[Any]) -> Tensor:
    return torch.tensor(values).float().nan_to_num(posinf=0, neginf=0)


def _resized(planes: Tensor, grid: Tiles) -> Tensor:
    """(plane, h, w) at a tile's size."""
    planes = planes[None].float().nan_to_num()
    return interpolate(planes, grid.tile, mode="bilinear", antialias=True)[0]

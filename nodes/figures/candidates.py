"""The starting noises that were tried, with their losses."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from torch import Tensor

from ...frap_core.trace import Choice, Trace
from .sheet import Note, Tiles, batch, heading, message, within_budget

SIDE = 192


def candidates(trace: Trace, note: Note) -> Tensor:
    """One sheet for each image."""
    if not (choice := trace.choice):
        return message("No candidates: this run made no choice of noise.")
    if not choice.losses.size:
        return message("No candidates: pick named the noise, so none were tried.")
    _, count, height, width, _ = choice.previews.shape
    grid = Tiles(count, width / height, SIDE)
    title = "candidate noises: the lowest loss wins"
    return batch(
        grid.draw(" · ".join(filter(None, [heading(trace, i), title])), _tiles(choice, i, grid))
        for i in within_budget(range(trace.images), grid.pixels, "candidate sheets", note)
    )


def _tiles(choice: Choice, image: int, grid: Tiles) -> Iterator[tuple[NDArray[Any], str, str]]:
    for number, loss in enumerate(choice.losses[image]):
        preview = Image.fromarray(choice.previews[image, number]).resize(grid.tile[::-1])
        name = str(number)
        if number == choice.chosen[image]:
            name += " ✓ chosen"
            if min(grid.tile) > 8:
                preview = ImageOps.expand(ImageOps.crop(preview, 4), 4, "#00b377")
        yield np.asarray(preview), name, f"loss {loss:.4g}"

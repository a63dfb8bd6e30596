"""Count a picture's faults by matching each of its cells against every glyph."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from dev.verdict import Found, Verdict

from .codec import to_rgb
from .scenes import CELL, COLUMNS, GLYPHS, ROWS, TILES, Scene

TOLERANCE = 0.4  # a pixel is stray when a colour channel, in 0..1, is further off than this
STRAY_PIXELS = 1  # a cell with more is broken

_TEMPLATES = torch.stack([*TILES.values(), torch.zeros(3, CELL, CELL)])  # the last is a blank cell


def read(latents: Tensor) -> tuple[Tensor, Tensor]:
    """Which of `GLYPHS` each cell holds, (image, cell, glyph), and the broken cells, (image,)."""
    size = (4, ROWS * CELL, COLUMNS * CELL)
    if latents.shape[1:] != size:
        raise ValueError(f"The judge reads latents of {size}, not {tuple(latents.shape[1:])}.")
    cells = to_rgb(latents.float().cpu()).unfold(2, CELL, CELL).unfold(3, CELL, CELL)
    cells = cells.flatten(2, 3).transpose(1, 2)  # (image, cell, 3, CELL, CELL)
    nearest = torch.cdist(cells.flatten(2), _TEMPLATES.flatten(1)).argmin(dim=-1)
    close = (cells - _TEMPLATES[nearest]).abs().amax(dim=2) <= TOLERANCE
    broken = (~close).sum(dim=(-2, -1)) > STRAY_PIXELS
    drawn = (nearest[..., None] == torch.arange(len(GLYPHS))) & ~broken[..., None]
    return drawn, broken.sum(dim=1)


def judge(latents: Tensor, scenes: Scene | Sequence[Scene]) -> Verdict:
    """Judge a LATENT's "samples" against one scene, or against one scene for each picture."""
    drawn, broken = read(latents)
    counts = drawn.sum(dim=1)
    scenes = [scenes] * len(latents) if isinstance(scenes, Scene) else scenes
    asked = torch.tensor([[glyph in scene.objects for glyph in GLYPHS] for scene in scenes])
    same_shape = torch.tensor([[one[0] == other[0] for other in GLYPHS] for one in GLYPHS])
    shape_drawn = (counts @ same_shape.long()) > 0
    missing = (asked & ~shape_drawn).any(dim=1)
    wrong_colour = (asked & (counts == 0)).any(dim=1) & ~missing
    extra = counts.sum(dim=1) - (asked & shape_drawn).sum(dim=1)
    found = [[_found(*place) for place in picture.nonzero().tolist()] for picture in drawn]
    absent = [
        tuple(glyph[0] for glyph in scene.objects if not there[GLYPHS.index(glyph)])
        for scene, there in zip(scenes, shape_drawn, strict=True)
    ]
    never = torch.zeros_like(missing)  # this world's prompts ask for no place and no look
    return Verdict(missing, wrong_colour, extra, broken, never, never, found, absent)


def _found(cell: int, glyph: int) -> Found:
    row, column = divmod(cell, COLUMNS)
    centre = (row + 0.5) / ROWS, (column + 0.5) / COLUMNS
    return Found(*GLYPHS[glyph], centre, 1 / (ROWS * COLUMNS))

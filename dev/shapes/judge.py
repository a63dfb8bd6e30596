"""Count a picture's faults by matching each of its cells against every glyph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .codec import to_rgb
from .scenes import CELL, COLUMNS, GLYPHS, ROWS, TILES, Scene

TOLERANCE = 0.4  # a pixel is stray when a colour channel, in 0..1, is further off than this
STRAY_PIXELS = 1  # a cell with more is malformed

_TEMPLATES = torch.stack([*TILES.values(), torch.zeros(3, CELL, CELL)])  # the last is a blank cell


class Verdict(NamedTuple):
    """One value a picture. `missing` and `wrong_colour` never hold together."""

    missing: Tensor  # bool: some shape of the prompt is not there, in any colour
    wrong_colour: Tensor  # bool: every shape is there, but one of them not in its colour
    malformed: Tensor  # cells that are neither blank nor a glyph; they count as no object
    extra: Tensor  # glyphs beyond one for each shape of the prompt; not a failure

    @property
    def failed(self) -> Tensor:
        return self.missing | self.wrong_colour


def read(latents: Tensor) -> tuple[Tensor, Tensor]:
    """How often each of `GLYPHS` is drawn, (image, glyph), and the malformed cells, (image,)."""
    size = (4, ROWS * CELL, COLUMNS * CELL)
    if latents.shape[1:] != size:
        raise ValueError(f"The judge reads latents of {size}, not {tuple(latents.shape[1:])}.")
    cells = to_rgb(latents.float().cpu()).unfold(2, CELL, CELL).unfold(3, CELL, CELL)
    cells = cells.flatten(2, 3).transpose(1, 2)  # (image, cell, 3, CELL, CELL)
    nearest = torch.cdist(cells.flatten(2), _TEMPLATES.flatten(1)).argmin(dim=-1)
    close = (cells - _TEMPLATES[nearest]).abs().amax(dim=2) <= TOLERANCE
    malformed = (~close).sum(dim=(-2, -1)) > STRAY_PIXELS
    drawn = (nearest[..., None] == torch.arange(len(GLYPHS))) & ~malformed[..., None]
    return drawn.sum(dim=1), malformed.sum(dim=1)


def judge(latents: Tensor, scenes: Scene | Sequence[Scene]) -> Verdict:
    """Judge a LATENT's "samples" against one scene, or against one scene for each picture."""
    counts, malformed = read(latents)
    scenes = [scenes] if isinstance(scenes, Scene) else scenes
    asked = torch.tensor([[glyph in scene.objects for glyph in GLYPHS] for scene in scenes])
    same_shape = torch.tensor([[one[0] == other[0] for other in GLYPHS] for one in GLYPHS])
    shape_drawn = (counts @ same_shape.long()) > 0
    missing = (asked & ~shape_drawn).any(dim=1)
    wrong_colour = (asked & (counts == 0)).any(dim=1) & ~missing
    extra = counts.sum(dim=1) - (asked & shape_drawn).sum(dim=1)
    return Verdict(missing, wrong_colour, malformed, extra)

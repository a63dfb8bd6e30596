"""Scenes of coloured shapes: their captions and their pictures."""

from __future__ import annotations

import random
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

ROWS, COLUMNS = 2, 3
CELL = 6  # latent pixels: a 5x5 glyph and a gap

SHAPES = {
    "cross": "..#.. ..#.. ##### ..#.. ..#..",
    "ring": ".###. #...# #...# #...# .###.",
    "square": "##### ##### ##### ##### #####",
    "heart": "##.## ##### ##### .###. ..#..",
    "ladder": "#...# ##### #...# ##### #...#",
    "triangle": "#.... ##... ###.. ####. #####",
}
COLOURS = {
    "red": (1.0, 0.0, 0.0),
    "green": (0.0, 1.0, 0.0),
    "blue": (0.0, 0.3, 1.0),
    "yellow": (1.0, 1.0, 0.0),
    "purple": (0.85, 0.0, 1.0),
    "white": (1.0, 1.0, 1.0),
}

Glyph = tuple[str, str]  # (shape, colour)
GLYPHS: list[Glyph] = [(shape, colour) for shape in SHAPES for colour in COLOURS]


@dataclass(frozen=True)
class Scene:
    """What a prompt asks for. No shape or colour comes twice."""

    objects: tuple[Glyph, ...]

    @property
    def text(self) -> str:
        """Such as "a red cross, a blue ring and a green square"."""
        phrases = [f"a {colour} {shape}" for shape, colour in self.objects]
        return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def random_scene(objects: int, rng: random.Random) -> Scene:
    shapes, colours = rng.sample(list(SHAPES), objects), rng.sample(list(COLOURS), objects)
    return Scene(tuple(zip(shapes, colours, strict=True)))


def prompts(count: int, objects: int, seed: int) -> list[Scene]:
    """`count` seeded scenes of `objects` objects each. The model was trained on 1 to 4."""
    rng = random.Random(seed)
    return [random_scene(objects, rng) for _ in range(count)]


def _tile(shape: str, colour: str) -> Tensor:
    ink = torch.tensor([[mark == "#" for mark in row] for row in SHAPES[shape].split()])
    return torch.nn.functional.pad(torch.tensor(COLOURS[colour])[:, None, None] * ink, (0, 1, 0, 1))


TILES = {glyph: _tile(*glyph) for glyph in GLYPHS}  # each (3, CELL, CELL)


def draw(cells: Mapping[int, Glyph]) -> Tensor:
    """RGB in 0..1, (3, h, w), a pixel per latent pixel. Cells are numbered in reading order."""
    picture = torch.zeros(3, ROWS * CELL, COLUMNS * CELL)
    for cell, glyph in cells.items():
        top, left = (CELL * index for index in divmod(cell, COLUMNS))
        picture[:, top : top + CELL, left : left + CELL] = TILES[glyph]
    return picture

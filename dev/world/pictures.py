"""A scene's true pictures, with a pixel for each latent pixel."""

from __future__ import annotations

import random
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from frap_core.layout import Side

from .scenes import SEVERAL, Scene, Thing

SIDE = 16
PITCH = 2  # a thing may start at any cell of the models' 8x8 attention grid
GAP = 2  # between independent things
WIDTHS = {"small": 4, "large": 6, "huge": 8}
UNSTATED_SIZES = ("small", "small", "large")

RGB = {
    "red": (1.0, 0.0, 0.0),
    "green": (0.0, 1.0, 0.0),
    "blue": (0.0, 0.3, 1.0),
    "yellow": (1.0, 1.0, 0.0),
    "purple": (0.85, 0.0, 1.0),
}
STRIPE = (1.0, 1.0, 1.0)  # every other row of a striped thing
GROUNDS = {
    None: (0.0, 0.0, 0.0),
    "forest": (0.0, 0.25, 0.08),
    "desert": (0.3, 0.18, 0.0),
    "background": (0.25, 0.25, 0.25),
}
_TONES = {None: (1.0, 0.0), "pastel": (0.5, 0.5), "dark": (0.6, 0.0)}  # gain and lift
_DRAWINGS = {  # small and large; huge is small, doubled
    "ring": (".##. #..# #..# .##.", ".####. ##..## #....# #....# ##..## .####."),
    "cross": ("#..# .##. .##. #..#", "#....# .#..#. ..##.. ..##.. .#..#. #....#"),
    "triangle": ("#... ##.. ###. ####", "#..... ##.... ###... ####.. #####. ######"),
    "bear": ("#..# #### #### .##.", "##..## ##..## ###### ###### ###### .####."),
    "robot": (".##. #### .##. #..#", "..##.. ..##.. ###### ..##.. .####. ##..##"),
}
_HATS = (".##. ####", ".####. ######", "..####.. ########")


def _mask(drawing: str) -> np.ndarray:
    return np.array([[mark == "#" for mark in row] for row in drawing.split()])


MASKS: dict[tuple[str, str], np.ndarray] = {("ball", "small"): _mask("## ##")}
MASKS |= {("hat", size): _mask(hat) for size, hat in zip(WIDTHS, _HATS, strict=True)}
for _noun, (_small, _large) in _DRAWINGS.items():
    MASKS[_noun, "small"], MASKS[_noun, "large"] = _mask(_small), _mask(_large)
    MASKS[_noun, "huge"] = _mask(_small).repeat(2, axis=0).repeat(2, axis=1)


def paint(colour: str, style: str | None) -> np.ndarray:
    gain, lift = _TONES[style]
    return gain * np.array(RGB[colour]) + lift


class Glyph(NamedTuple):
    """One thing as it is drawn."""

    noun: str
    colour: str
    size: str
    top: int
    left: int
    striped: bool = False
    style: str | None = None

    @property
    def mask(self) -> np.ndarray:
        return MASKS[self.noun, self.size]

    @property
    def bottom(self) -> int:
        return self.top + len(self.mask)

    @property
    def right(self) -> int:
        return self.left + len(self.mask[0])

    @property
    def centre(self) -> tuple[float, float]:
        """(y, x), as shares of the picture's side."""
        return (self.top + self.bottom) / 2 / SIDE, (self.left + self.right) / 2 / SIDE

    @property
    def area(self) -> float:
        """Its box, as a share of the picture."""
        return self.mask.size / SIDE**2

    def gap(self, other: Glyph) -> int:
        """Pixels between the two boxes. Negative where they overlap."""
        rows = max(self.top - other.bottom, other.top - self.bottom)
        return max(rows, self.left - other.right, other.left - self.right)

    def lead(self, side: Side, other: Glyph) -> float:
        """How many pixels its centre lies to that side of the other's."""
        down, across = (SIDE * (a - b) for a, b in zip(self.centre, other.centre, strict=True))
        return {"left": -across, "right": across, "above": -down, "below": down}[side]


def draw(glyphs: Iterable[Glyph], background: str | None = None) -> np.ndarray:
    """RGB in 0..1, (3, SIDE, SIDE)."""
    picture = np.full((SIDE, SIDE, 3), GROUNDS[background], dtype=np.float32)
    for glyph in glyphs:
        box = picture[glyph.top : glyph.bottom, glyph.left : glyph.right]
        box[glyph.mask] = paint(glyph.colour, glyph.style)
        if glyph.striped:
            box[1::2][glyph.mask[1::2]] = STRIPE
    return picture.transpose(2, 0, 1)


def arrange(scene: Scene, rng: random.Random) -> list[Glyph]:
    """A random arrangement of which the scene's caption is true."""
    free = [(i, thing) for i, thing in enumerate(scene.things) if thing.owner is None]
    copies = [(i, thing) for i, thing in free for _ in range(thing.number or rng.choice(SEVERAL))]
    while True:
        glyphs: list[Glyph] = []
        for index, thing in rng.sample(copies, len(copies)):
            size = thing.size or rng.choice(UNSTATED_SIZES)
            owned = [other for other in scene.things if other.owner == index]
            tries = (_group(thing, size, owned, rng) for _ in range(8))
            group = next((g for g in tries if all(a.gap(b) >= GAP for a in g for b in glyphs)), [])
            if not group:
                break
            glyphs += group
        else:
            if _relations_are_clear(scene, glyphs):
                return [glyph._replace(style=scene.style) for glyph in glyphs]


def _group(thing: Thing, size: str, owned: list[Thing], rng: random.Random) -> list[Glyph]:
    """A thing anywhere in the picture, with its hat on its head and its ball at its right."""
    width, nouns = WIDTHS[size], [other.noun for other in owned]
    top = rng.randrange(2 * ("hat" in nouns), SIDE - width + 1, PITCH)
    left = rng.randrange(0, SIDE - width + 1 - 2 * ("ball" in nouns), PITCH)
    places = {"hat": (size, top - 2, left), "ball": ("small", top + 2, left + width)}
    return [
        Glyph(thing.noun, str(thing.colour), size, top, left, thing.striped),
        *(Glyph(other.noun, str(other.colour), *places[other.noun]) for other in owned),
    ]


def _relations_are_clear(scene: Scene, glyphs: list[Glyph]) -> bool:
    drawn = {glyph.noun: glyph for glyph in glyphs}
    return all(
        drawn[thing.noun].lead(side, drawn[scene.things[other].noun]) >= WIDTHS["large"]
        for thing in scene.things
        for side, other in thing.sides
    )

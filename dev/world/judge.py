"""Find every glyph in a picture, at any pixel, and hold what is found against the scene."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dev.shapes.codec import to_rgb
from dev.verdict import FAULTS, Found, Verdict

from .pictures import GROUNDS, MASKS, SIDE, STRIPE, Glyph, paint
from .scenes import COLOURS, SEVERAL, STYLES, WEARERS, Scene, Thing

TOLERANCE = 0.35  # a pixel has no known colour when a channel, in 0..1, is further off than this
WRONG_PIXELS = 1 / 6  # a glyph may have this many missing or added, for each of its own
STRAY_PIXELS = 2  # a picture with more outside its glyphs is broken
GROUND_SHARE = 0.8  # of the background's pixels must be nearest to the colour asked for
TOUCHING = 1  # pixels that may lie between a thing and its owner
LEAD = 2  # pixels by which one centre must be "left of" another

_STYLES = (None, *STYLES)
_PAINTS = np.array([[paint(colour, style) for style in _STYLES] for colour in COLOURS])
_WHITE, _GROUND, _UNKNOWN = range(len(COLOURS), len(COLOURS) + 3)  # labels, after the colours'
_TEMPLATES = [(*key, False) for key in MASKS] + [(*key, True) for key in MASKS if key[0] in WEARERS]
_REACH = 10  # the widest glyph, and a pixel on either side


def _kernel(noun: str, size: str, striped: bool) -> np.ndarray:
    """Over a colour's pixels and the white ones: 1 on the glyph, and -1 in and around its box."""
    mask = MASKS[noun, size]
    height, width = mask.shape
    white = mask & (striped & (np.arange(height) % 2 == 1))[:, None]
    kernel = np.zeros((2, _REACH, _REACH), dtype=np.float32)
    kernel[0, : height + 2, : width + 2] = -1
    kernel[:, 1 : height + 1, 1 : width + 1] = np.where(mask, [~white, white], -1)
    return kernel


_KERNELS = torch.from_numpy(np.stack([_kernel(*template) for template in _TEMPLATES]))


class Contents(NamedTuple):
    """What one picture shows."""

    glyphs: list[Glyph]
    stray: int
    """Pixels that are neither background nor part of a glyph."""
    grounds: dict[str | None, float]
    """The share of the background that is nearest to each of `GROUNDS`."""


def _nearest(pixels: np.ndarray, palette: np.ndarray) -> np.ndarray:
    return np.square(pixels[..., None, :] - palette).sum(axis=-1).argmin(axis=-1)


def _labels(rgb: np.ndarray) -> np.ndarray:
    """Each pixel's colour, in any style. Most pixels are background, so the median is its own."""
    palette = np.vstack([_PAINTS.reshape(-1, 3), STRIPE, np.median(rgb, axis=(0, 1))])
    names = np.array([*np.arange(len(COLOURS)).repeat(len(_STYLES)), _WHITE, _GROUND])
    nearest = _nearest(rgb, palette)
    return np.where(abs(rgb - palette[nearest]).max(axis=-1) <= TOLERANCE, names[nearest], _UNKNOWN)


def _matches(labels: np.ndarray) -> list[Glyph]:
    """Every glyph that fits within the tolerance, the best first."""
    planes = np.stack([[labels == colour, labels == _WHITE] for colour in range(len(COLOURS))])
    padded = functional.pad(torch.from_numpy(planes).float(), (1, _REACH - 2) * 2)
    fit = functional.conv2d(padded, _KERNELS).round().numpy()  # (colour, template, top, left)
    own = np.array([MASKS[noun, size].sum() for noun, size, _ in _TEMPLATES])[:, None, None]
    places = np.argwhere(own - fit <= WRONG_PIXELS * own + 1e-6).tolist()
    glyphs = []
    for colour, template, top, left in sorted(places, key=lambda place: -fit[tuple(place)]):
        noun, size, striped = _TEMPLATES[template]
        glyphs.append(Glyph(noun, COLOURS[colour], size, top, left, striped))
    return [glyph for glyph in glyphs if max(glyph.bottom, glyph.right) <= SIDE]


def _contents(rgb: np.ndarray) -> Contents:
    labels, taken, glyphs = _labels(rgb), np.zeros((SIDE, SIDE), dtype=bool), []
    for glyph in _matches(labels):
        box = np.s_[glyph.top : glyph.bottom, glyph.left : glyph.right]
        if not taken[box][glyph.mask].any():
            colour = COLOURS.index(glyph.colour)
            painted = labels[box] == colour
            taken[box] |= glyph.mask | painted
            style = _STYLES[_nearest(rgb[box][painted].mean(axis=0), _PAINTS[colour])]
            glyphs.append(glyph._replace(style=style))
    nearest = _nearest(rgb[labels == _GROUND], np.array(list(GROUNDS.values())))
    shares = np.bincount(nearest, minlength=len(GROUNDS)) / max(len(nearest), 1)
    stray = int((~taken & (labels != _GROUND)).sum())
    return Contents(glyphs, stray, dict(zip(GROUNDS, shares.tolist(), strict=True)))


def read(latents: Tensor) -> list[Contents]:
    """What each picture of a LATENT's "samples" shows."""
    size = (4, SIDE, SIDE)
    if latents.shape[1:] != size:
        raise ValueError(f"The judge reads latents of {size}, not {tuple(latents.shape[1:])}.")
    return [_contents(rgb) for rgb in to_rgb(latents.float().cpu()).movedim(1, -1).numpy()]


def _on_owner(glyph: Glyph, owner: Glyph) -> bool:
    """A ball may be held at any side. A hat is on top."""
    on_top = glyph.top < owner.top and owner.left < SIDE * glyph.centre[1] < owner.right
    return glyph.gap(owner) <= TOUCHING and (on_top or glyph.noun != "hat")


def _misplaced(scene: Scene, drawn: list[list[Glyph]]) -> bool:
    """Judged only between things that are both there."""
    tests: list[list[bool]] = []
    for thing, glyphs in zip(scene.things, drawn, strict=True):
        if thing.owner is not None:
            tests.append([_on_owner(a, b) for a in glyphs for b in drawn[thing.owner]])
        for side, other in thing.sides:
            tests.append([a.lead(side, b) >= LEAD for a in glyphs for b in drawn[other]])
    return any(pairs and not any(pairs) for pairs in tests)


def _looks_right(glyph: Glyph, thing: Thing, style: str | None) -> bool:
    return thing.size in (None, glyph.size) and (glyph.striped, glyph.style) == (
        thing.striped,
        style,
    )


def _faults(contents: Contents, scene: Scene) -> dict[str, Any]:
    """One picture's part of a `Verdict`."""
    drawn = [[g for g in contents.glyphs if g.noun == thing.noun] for thing in scene.things]
    absent, miscoloured, asked_for, unlike = [], False, 0, False
    for thing, glyphs in zip(scene.things, drawn, strict=True):
        number = thing.number or max(len(glyphs), min(SEVERAL))
        absent += [thing.word] * (len(glyphs) < number)
        miscoloured |= sum(glyph.colour == thing.colour for glyph in glyphs) < number
        asked_for += min(len(glyphs), number)
        unlike |= not all(_looks_right(glyph, thing, scene.style) for glyph in glyphs)
    return {
        "missing": bool(absent),
        "wrong_colour": miscoloured and not absent,
        "extra": len(contents.glyphs) - asked_for,
        "broken": contents.stray > STRAY_PIXELS,
        "misplaced": _misplaced(scene, drawn),
        "wrong_look": unlike or contents.grounds[scene.background] < GROUND_SHARE,
        "found": [Found(g.noun, g.colour, g.centre, g.area) for g in contents.glyphs],
        "absent": tuple(absent),
    }


def judge(latents: Tensor, scenes: Scene | Sequence[Scene]) -> Verdict:
    """Judge a LATENT's "samples" against one scene, or against one scene for each picture."""
    scenes = [scenes] * len(latents) if isinstance(scenes, Scene) else scenes
    rows = [_faults(*pair) for pair in zip(read(latents), scenes, strict=True)]
    columns: dict[str, Any] = {name: [row[name] for row in rows] for name in rows[0]}
    columns |= {name: torch.tensor(columns[name]) for name in FAULTS}
    return Verdict(**columns)

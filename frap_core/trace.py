"""What a run did, kept on the CPU as arrays, and its JSON report."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .layout import Layout


@dataclass(frozen=True)
class History:
    """One method acting on one prompt. A row is a recorded step of the method's window."""

    method: str
    """"frap", or the name of a latent-nursing method"""
    layout: Layout
    step: NDArray[np.int32]
    """(row,): the sampler's step, from 0"""
    sigma: NDArray[np.float32]
    """(row,)"""
    loss: NDArray[np.float32]
    """(row, image)"""
    presence: NDArray[np.float32]
    """(row, image, object)"""
    weights: NDArray[np.float32]
    """(row, image, position): what the step ran with"""
    updates: NDArray[np.int32]
    """(row, image): updates made"""
    skipped: NDArray[np.int32]
    """(row, image): updates left out because they were not finite"""
    cosine: NDArray[np.float32]
    """(row, image): between the exact and the keys-only gradient, or NaN without an exact one"""
    maps: NDArray[np.float16]
    """(frame, image, word, h, w), for `layout.words[i]` with `i` in `map_words`"""
    map_steps: NDArray[np.int32]
    """(frame,): each frame's step"""
    map_words: NDArray[np.int32]
    """(word,)"""
    places: NDArray[np.float16] | None = None
    """(frame, image, object, h, w): 1 at the heart of an object's place, and 0 far from it or
    where it has none. For the first objects, as far as `map_words` goes."""
    block_maps: NDArray[np.float16] | None = None
    """(block, image, word, h, w): each block's own maps, averaged over the steps"""
    blocks: NDArray[np.int32] | None = None
    """(block,): the number of each of those blocks, as FRAP Settings takes it"""


@dataclass(frozen=True)
class Choice:
    """The starting noises that were tried. A picked noise was not judged: it has no candidates."""

    losses: NDArray[np.float32]
    """(image, candidate)"""
    chosen: NDArray[np.int32]
    """(image,)"""
    previews: NDArray[np.uint8]
    """(image, candidate, h, w, 3): a rough view of where each was heading"""


@dataclass(frozen=True)
class Trace:
    images: int
    layout: Layout | None = None
    """The first parsed prompt, if there was one."""
    histories: tuple[History, ...] = ()
    choice: Choice | None = None
    notes: tuple[str, ...] = ()
    settings: str = ""
    """The settings in force: a preset's name, or "custom". Empty in a trace of release 0.1.0."""

    def report(self) -> dict[str, Any]:
        """The first history in full, and any further ones in the same form under "others"."""
        first, *others = self.histories or (None,)
        return {
            **self._section(first),
            "others": [self._section(history) for history in others],
            "notes": list(self.notes),
            "settings": self.settings,
        }

    def _section(self, history: History | None) -> dict[str, Any]:
        layout = history.layout if history else self.layout
        tokens = list(layout.tokens) if layout else []
        appended = history.weights.shape[2] - len(tokens) if history else 0
        return {
            "method": history.method if history else None,
            "objects": [
                {"noun": subject.noun.text, "modifiers": [word.text for word in subject.modifiers]}
                for subject in (layout.subjects if layout else ())
            ],
            "tokens": tokens + ["<appended>"] * appended,
            "images": [
                {
                    "candidates": _plain(self.choice.losses[image]) if self.choice else [],
                    "chosen": int(self.choice.chosen[image]) if self.choice else 0,
                    "steps": _steps(history, image) if history else [],
                }
                for image in range(self.images)
            ],
        }


def _steps(history: History, image: int) -> list[dict[str, Any]]:
    names = ("loss", "presence", "weights", "updates", "skipped", "cosine")
    return [
        {"step": int(step), "sigma": float(history.sigma[row])}
        | {name: _plain(getattr(history, name)[row, image]) for name in names}
        for row, step in enumerate(history.step)
    ]


def _plain(values: Any) -> Any:
    """Python numbers, with None for those that JSON cannot hold."""
    if values.ndim:
        return [value if math.isfinite(value) else None for value in values.tolist()]
    return values.item() if math.isfinite(values) else None

"""Collects a history while sampling runs, on the model's device and within a fixed size."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from .layout import Layout
from .objective import Measurement
from .trace import History

MAX_ROWS = 200
MAX_FRAMES = 50
MAX_WEIGHTS = 2**17
"""For each image, over all rows: a very long prompt gets fewer rows."""
MAX_MAP_WORDS = 32
MAX_MAP_SIDE = 40


class Recorder:
    """Keeps every step of a window of `steps`, or evenly spaced ones where those are too many."""

    def __init__(self, method: str, layout: Layout, steps: int, device: torch.device) -> None:
        self._method = method
        self._layout = layout
        rows = max(1, min(MAX_ROWS, MAX_WEIGHTS // len(layout.tokens)))
        self._row_stride = max(1, math.ceil(steps / rows))
        self._frame_stride = max(1, math.ceil(steps / MAX_FRAMES))
        subjects = [*range(len(layout.subjects)), *layout.owners]
        self._words = sorted(range(len(subjects)), key=subjects.__getitem__)[:MAX_MAP_WORDS]
        self._word_index = torch.tensor(self._words, device=device)
        self._rows: dict[int, tuple[float, dict[str, Tensor]]] = {}
        self._frames: dict[int, Tensor] = {}
        self._places: dict[int, Tensor] = {}
        self._blocks: tuple[int, ...] = ()
        self._block_sum: Tensor | int = 0
        self._size: list[int] = []
        self.skipped: Tensor | int = 0
        """Updates that were not finite, in all steps."""

    def add(
        self,
        step: int,
        sigma: float,
        measured: Measurement,
        weights: Tensor,
        updates: Tensor,
        skipped: Tensor,
        cosine: Tensor | None = None,
    ) -> None:
        self.skipped = self.skipped + skipped.sum()
        if step % self._row_stride == 0 or not self._rows:
            row = {
                "loss": measured.loss,
                "presence": measured.presence,
                "weights": weights,
                "updates": updates.int(),
                "skipped": skipped.int(),
                "cosine": torch.full_like(measured.loss, torch.nan) if cosine is None else cosine,
            }
            self._rows[step] = sigma, {name: value.detach() for name, value in row.items()}
        if step % self._frame_stride == 0 or not self._frames:
            self._frames[step] = self._shrunk(measured.maps.detach()[:, self._word_index]).half()

    def add_places(self, step: int, places: Tensor, objects: Sequence[int]) -> None:
        """After `add`: the places (image, place, h, w) that these objects had in that step."""
        if step in self._frames:
            shown = 1 + max(i for i in self._words if i < len(self._layout.subjects))
            frame = places.new_zeros(len(places), shown, *self._size)
            for place, index in zip(self._shrunk(places).unbind(1), objects, strict=True):
                frame[:, index : index + 1] = place[:, None]
            self._places[step] = frame.half()

    def add_blocks(self, step: int, maps: Tensor, blocks: Sequence[int]) -> None:
        """After `add`: each block's own maps (block, image, word, h, w) in that step."""
        if step in self._frames:
            kept = self._shrunk(maps[:, :, self._word_index].flatten(0, 1))
            self._blocks = tuple(blocks)
            self._block_sum = self._block_sum + kept.unflatten(0, maps.shape[:2])

    def _shrunk(self, maps: Tensor) -> Tensor:
        shrink = min(1, MAX_MAP_SIDE / max(maps.shape[2:]))
        self._size = self._size or [max(1, round(side * shrink)) for side in maps.shape[2:]]
        return interpolate(maps, self._size, mode="bilinear")

    def finish(self) -> History | None:
        """The history, or None if no step was measured."""
        if not self._rows:
            return None
        steps, frames = sorted(self._rows), sorted(self._frames)
        sigmas, rows = zip(*(self._rows[step] for step in steps), strict=True)
        more = {}
        if self._places:
            none = torch.zeros_like(next(iter(self._places.values())))
            more["places"] = _stacked([self._places.get(step, none) for step in frames])
        if isinstance(self._block_sum, Tensor):
            more["block_maps"] = (self._block_sum / len(frames)).half().cpu().numpy()
            more["blocks"] = np.array(self._blocks, np.int32)
        return History(
            method=self._method,
            layout=self._layout,
            step=np.array(steps, np.int32),
            sigma=np.array(sigmas, np.float32),
            maps=_stacked([self._frames[step] for step in frames]),
            map_steps=np.array(frames, np.int32),
            map_words=np.array(self._words, np.int32),
            **{name: _stacked([row[name] for row in rows]) for name in rows[0]},
            **more,
        )


def _stacked(tensors: list[Tensor]) -> Any:
    return torch.stack(tensors).cpu().numpy()

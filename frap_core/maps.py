"""From attention over tokens to one map for each object and modifier."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from .layout import Layout

SIDE_TAP = 1 / (math.e + 2)
"""The authors' smoothing taps are (1/e, 1, 1/e), normalised: not a Gaussian of sigma 0.5."""


def smooth(maps: Tensor) -> Tensor:
    """A 3x3 blur with reflected edges. (..., h, w) -> (..., h, w)."""
    for _ in range(2):
        if maps.shape[-1] > 1:
            padded = torch.cat([maps[..., 1:2], maps, maps[..., -2:-1]], dim=-1)
            maps = (1 - 2 * SIDE_TAP) * maps + SIDE_TAP * (padded[..., :-2] + padded[..., 2:])
        maps = maps.mT
    return maps


class WordMaps:
    """Turns attention (image, token, h, w) into maps (image, word, h, w), for `layout.words`.

    `padding` says whether end and padding tokens take part in the second softmax: they do on
    SD1.x and SDXL, and not on SD2.x. `mask` (image or 1, h, w), at any size, is where the prompt
    acts: attention elsewhere draws nothing, so it does not count.
    """

    @torch.inference_mode(False)
    def __init__(
        self, layout: Layout, device: torch.device, padding: bool = True, mask: Tensor | None = None
    ) -> None:
        self.layout = layout
        self._mask = None if mask is None else mask.to(device, torch.float32, copy=True)[:, None]
        self.objects = len(layout.subjects)
        self.owners = torch.tensor(layout.owners, dtype=torch.long, device=device)

        pool = torch.zeros(len(layout.words), len(layout.kinds))
        for row, word in zip(pool, layout.words, strict=True):
            row[list(word.positions)] = 1 / len(word.positions)
        self._pool = pool.to(device)

        following = (*layout.kinds[1:], "start")
        kept = [
            kind == "text" or (padding and "start" not in (kind, after))
            for kind, after in zip(layout.kinds, following, strict=True)
        ]
        self._dropped = torch.tensor(kept, dtype=torch.float32).log().to(device)[:, None, None]

    def raw(self, attention: Tensor) -> Tensor:
        """The mean of each word's tokens."""
        tokens = attention[:, : self._pool.shape[1]]
        maps = (self._pool @ tokens.flatten(2)).unflatten(2, attention.shape[2:])
        if self._mask is None:
            return maps
        return maps * interpolate(self._mask, maps.shape[2:], mode="bilinear")

    def sharpened(self, attention: Tensor, sharpness: float = 100.0) -> Tensor:
        """Attend-and-Excite's maps: a second softmax without each chunk's ends, then smoothing."""
        tokens = attention[:, : len(self._dropped)]
        return smooth(self.raw((sharpness * tokens + self._dropped).softmax(dim=1)))

    def nouns(self, maps: Tensor) -> Tensor:
        """-> (image, object, h, w)"""
        return maps[:, : self.objects]

    def modifiers(self, maps: Tensor) -> Tensor:
        """-> (image, modifier, h, w); `nouns(maps)[:, owners]` is each one's object."""
        return maps[:, self.objects :]

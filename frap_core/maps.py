"""From attention over tokens to one map for each object and modifier."""

from __future__ import annotations

import math
from functools import cached_property
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from .layout import Layout
from .sparse import Sparse, means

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


def chunk_lengths(layout: Layout) -> list[int]:
    """A new chunk opens at each start token that follows an end token."""
    edges, ended = [0], False
    for position, kind in enumerate(layout.kinds):
        if kind == "start" and ended:
            edges.append(position)
        ended = kind == "end" or (ended and kind != "start")
    return [end - start for start, end in pairwise([*edges, len(layout.kinds)])]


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
        self._pool = means((word.positions for word in layout.words), device)
        self.chunks = chunk_lengths(layout)
        """For `mean_attention`, which then leaves out any text that was appended."""

        following = (*layout.kinds[1:], "start")
        kept = [
            kind == "text" or (padding and "start" not in (kind, after))
            for kind, after in zip(layout.kinds, following, strict=True)
        ]
        dropped = torch.tensor(kept, dtype=torch.float32).log()
        # A chunk with no text would otherwise divide 0 by 0.
        self._dropped = dropped.clamp_min(-1e30).to(device)[:, None, None]

    def raw(self, attention: Tensor) -> Tensor:
        """The mean of each word's tokens."""
        return self.masked(self._pool(attention[:, : len(self._dropped)]))

    def masked(self, maps: Tensor) -> Tensor:
        """(image, any, h, w), with nothing where the prompt does not act."""
        if self._mask is None:
            return maps
        return maps * interpolate(self._mask, maps.shape[2:], mode="bilinear")

    def marks(self, first: int, count: int) -> Tensor:
        """Values whose attention gives the `raw` maps of `count` words. -> (token, count)."""
        picked = torch.arange(first, first + count, device=self.owners.device)
        words = torch.arange(len(self.layout.words), device=self.owners.device)
        return self._spread((words[:, None] == picked).float()[None])[0]

    @cached_property
    def _spread(self) -> Sparse:
        spelled = [word.positions for word in self.layout.words]
        entries = ((at, i, 1 / len(own)) for i, own in enumerate(spelled) for at in own)
        return Sparse(entries, len(self.layout.tokens), self.owners.device)

    def sharpened(self, attention: Tensor, sharpness: float = 100.0) -> Tensor:
        """Attend-and-Excite's maps: a second softmax within each chunk, without the chunk's ends,
        then smoothing."""
        logits = sharpness * attention[:, : len(self._dropped)] + self._dropped
        shares = [chunk.softmax(dim=1) for chunk in logits.split(self.chunks, dim=1)]
        return smooth(self.raw(torch.cat(shares, dim=1)))

    def nouns(self, maps: Tensor) -> Tensor:
        """-> (image, object, h, w)"""
        return maps[:, : self.objects]

    def modifiers(self, maps: Tensor) -> Tensor:
        """-> (image, modifier, h, w); `nouns(maps)[:, owners]` is each one's object."""
        return maps[:, self.objects :]

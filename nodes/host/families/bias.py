"""Adding a bias to attention's logits with no mask, so that fast kernels stay in use.

The bias is a sum of a few products of a value for each pixel and one for each token. So it rides in
extra channels of the queries and the keys.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from comfy.ldm.modules.attention import attention_pytorch
from torch import Tensor

from ....frap_core.bias import Bias, widened
from .attention import Rows
from .override import AttentionCall

WIDEST_QUANTISED_HEAD = 128
"""Sage Attention and the int8 kernel take no wider head. Sage would log an error at each call."""


class PixelGrid(NamedTuple):
    """Where the picture stands among a call's queries."""

    start: int
    frames: int
    height: int
    width: int

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.frames * self.height * self.width)


def is_quantised(call: AttentionCall) -> bool:
    return any(word in getattr(call.backend, "__name__", "") for word in ("sage", "int8"))


class BiasedPass:
    """The biases of one pass. `text_length` is that of the pass's text, after any tiling."""

    def __init__(
        self, biases: Sequence[tuple[Rows, Bias]], text_length: int, note: Callable[[str], None]
    ) -> None:
        self._biases, self._text_length, self._note = biases, text_length, note
        self._channels: dict[PixelGrid, tuple[Tensor, Tensor]] = {}
        self._refused = False
        self._reached: set[object] = set()

    def attend(self, layer: object, call: AttentionCall, grid: PixelGrid) -> Tensor:
        self._reached.add(layer)
        if grid not in self._channels:
            self._channels[grid] = self._make_channels(call, grid)
        q, k, v = widened(call.q, call.k, call.v, *self._channels[grid], call.kwargs.get("scale"))
        self._refused |= is_quantised(call) and q.shape[-1] > WIDEST_QUANTISED_HEAD
        if not self._refused:
            try:
                return call.run(call.onward, q=q, k=k, v=v)[..., : call.v.shape[-1]]
            except torch.cuda.OutOfMemoryError:
                raise
            except (AssertionError, RuntimeError, ValueError):
                self._refused = True
        self._note(
            f"The attention kernel in use takes no head of {q.shape[-1]} channels, so PyTorch's "
            f"stands in for it in the steps in which FRAP places objects. Those are a little "
            f"slower."
        )
        return call.run(attention_pytorch, q=q, k=k, v=v)[..., : call.v.shape[-1]]

    def note_missed(self, layers: int) -> None:
        if missed := layers - len(self._reached):
            self._note(
                f"A model patch takes over or skips {missed} of {layers} attention layers (as "
                f"IPAdapter and block caches do), so FRAP's places and pushes do not act in them. "
                f"Bypass that patch for FRAP's full effect."
            )

    def _make_channels(self, call: AttentionCall, grid: PixelGrid) -> tuple[Tensor, Tensor]:
        """(batch, query, channel) and (batch, key, channel), zero for all other rows and tokens."""
        count = max(len(bias.tokens) for _, bias in self._biases)
        queries, keys = (t.new_zeros(len(t), t.shape[2], count) for t in (call.q, call.k))
        for rows, bias in self._biases:
            used, positions = bias.tokens.shape
            queries[rows.images, grid.span, :used] = bias.by_pixel(*grid[1:])
            for start in range(rows.start, self._text_length, rows.length):
                keys[rows.images, start : start + positions, :used] = bias.tokens.T
        return queries, keys

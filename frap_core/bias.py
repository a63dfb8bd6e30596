"""A bias on attention's logits that needs no mask."""

from __future__ import annotations

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import interpolate, pad

CHANNEL_GROUP = 8
"""Fast attention kernels want a head's width to be a multiple of this."""


@dataclass(frozen=True)
class Bias:
    """The sum over channels of `pixels` times `tokens` is added to the logits."""

    pixels: Tensor
    """(image or 1, frame or 1, channel, h, w), at any size"""
    tokens: Tensor
    """(channel, token)"""

    def by_pixel(self, frames: int, height: int, width: int) -> Tensor:
        """At a layer's own size. -> (image or 1, pixel, channel)."""
        pixels = self.pixels.expand(-1, frames, -1, -1, -1)
        resized = interpolate(pixels.flatten(0, 1), (height, width), mode="bilinear")
        return resized.movedim(1, -1).reshape(len(pixels), frames * height * width, -1)

    def weights(self) -> Tensor:
        """By how much each token's attention is multiplied, at most. -> (image or 1, token)."""
        return (self.pixels.amax(dim=(1, 3, 4)) @ self.tokens).exp()


def widened(
    q: Tensor, k: Tensor, v: Tensor, by_query: Tensor, by_key: Tensor, scale: float | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Queries, keys and values (batch, head, token, channel) with more channels, whose attention
    has `by_query @ by_key.mT` added to its logits. Drop the extra channels from its output."""
    width, used = q.shape[-1], by_query.shape[-1]
    more = used + -(width + used) % CHANNEL_GROUP
    q, k, v = (pad(t, (0, more)) for t in (q, k, v))
    if scale is None:
        scale = (width + more) ** -0.5
        k *= width**-0.5 / scale
    q[..., width : width + used] = by_query[:, None]
    k[..., width : width + used] = by_key[:, None] / scale
    return q, k, v

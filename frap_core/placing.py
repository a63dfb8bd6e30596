"""Giving each object a place: a bias on the attention logits, made from the run's own maps."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

from .layout import Layout
from .losses import patterns
from .maps import WordMaps, smooth
from .settings import Settings
from .sparse import means

MOST_PLACES = 6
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


def competitors(layout: Layout) -> list[int]:
    """The object of each place, the main ones first. A lone subject competes with nothing."""
    found: list[int] = []
    for index, thing in enumerate(layout.subjects):
        if thing.role == "independent" and len(found) + (thing.number or math.inf) <= MOST_PLACES:
            found += [index] * (thing.number or 0)
    return found if len(found) > 1 else []


class Places:
    """One prompt's places. With `free`, it has none, and only the user's pushes act."""

    def __init__(
        self, words: WordMaps, settings: Settings, strength: float = 1.0, free: bool = False
    ) -> None:
        self.competitors = [] if free or not strength else competitors(words.layout)
        self.objects = list(dict.fromkeys(self.competitors))
        self._words, self._settings, self._strength = words, settings, strength
        layout, device = words.layout, words.owners.device
        self._pool = means((layout.word_indices(index) for index in self.objects), device)
        tokens = torch.zeros(len(self.objects) + 1, len(layout.tokens))
        for index, thing in enumerate(layout.subjects):
            holder = thing.owner if thing.role == "belongs" else index
            if holder in self.objects:
                tokens[self.objects.index(holder), thing.positions] = 1
            tokens[-1, thing.positions] += math.log(thing.push)
        tokens[:-1] /= tokens[:-1].sum(dim=0).clamp_min(1)
        self._tokens = tokens.to(device)
        self.pushes = bool(strength) and any(thing.push != 1 for thing in layout.subjects)

    def find(self, maps: Tensor) -> Tensor:
        """(block, image, frame, word, h, w) -> (image, frame, object, h, w)"""
        mean = maps.mean(dim=0)
        flat = smooth(mean.flatten(0, 1))
        claims = self._pool(patterns(flat)).unflatten(2, flat.shape[2:])
        return spots(
            claims, [self.objects.index(i) for i in self.competitors], self._settings.places_size
        ).unflatten(0, mean.shape[:2])

    def bias(self, places: Tensor | None) -> Bias | None:
        if places is None:
            return (
                Bias(self._tokens.new_ones(1, 1, 1, 1, 1), self._tokens[-1:])
                if self.pushes
                else None
            )
        inside, outside = self._settings.places_inside, self._settings.places_outside
        pixels = self._strength * ((inside + outside) * places - outside)
        return Bias(pad(pixels, (0, 0, 0, 0, 0, 1), value=1.0), self._tokens)


def spots(claims, wanted, size):
    images, objects, height, width = claims.shape
    side = math.sqrt(height * width)
    ys, xs = torch.meshgrid(
        torch.arange(height, device=claims.device),
        torch.arange(width, device=claims.device),
        indexing="ij",
    )
    points = torch.stack([ys, xs], dim=-1).flatten(0, 1) / (side * size)
    left = torch.tensor([wanted.count(i) for i in range(objects)], device=claims.device).expand(
        images, -1
    )
    claims, places = claims.flatten(2), torch.zeros_like(claims).flatten(2)
    for _ in wanted:
        best = claims.masked_fill(left[..., None] == 0, -1e9).flatten(1).argmax(dim=1)
        who = (best // (height * width))[:, None] == torch.arange(objects, device=claims.device)
        far = (points - points[best % (height * width), None]).square().sum(dim=-1)
        places = places.maximum(who[..., None] * (-far / 2).exp()[:, None])
        claims = claims - 100 * (far < 1.9**2)[:, None]
        left = left - who.long()
    return places.unflatten(2, (height, width))

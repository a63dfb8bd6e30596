"""Where each word claims the picture, from the attention maps of several blocks.

Maps are (block, image, frame, word, h, w). A picture is one frame.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor

from .losses import PIXELS, TINY
from .sparse import Sparse

BLUR = 0.1
"""As a share of the picture's side: about the least that an object with a place covers."""
BLOCK_POWER = 4
"""How strongly the blocks with the clearest maps outweigh the others."""


def standardised(maps: Tensor) -> Tensor:
    """Mean 0 and variance 1 over pixels, so that no model's or word's scale counts."""
    centred = maps - maps.mean(dim=PIXELS, keepdim=True)
    return centred / centred.square().mean(dim=PIXELS, keepdim=True).sqrt().clamp_min(TINY)


def blurred(maps: Tensor) -> Tensor:
    """A Gaussian blur that counts what lies beyond the edge as 0. (..., h, w) -> (..., h, w)."""
    width = BLUR * math.sqrt(maps.shape[-2] * maps.shape[-1])
    for _ in range(2):
        at = torch.arange(maps.shape[-1], device=maps.device) / width
        taps = (-((at - at[:, None]) ** 2) / 2).exp()
        maps = (maps @ (taps / taps.sum(dim=1).amax())).mT
    return maps


def block_shares(nouns: Tensor) -> Tensor:
    """How much each block counts, for each image: more the clearer its nouns' strongest spots.
    Which block locates objects differs from model to model. -> (block, image, 1, 1, 1, 1)."""
    peaks = blurred(standardised(nouns)).amax(dim=PIXELS, keepdim=True)
    clarity = peaks.mean(dim=(2, 3), keepdim=True).clamp_min(1e-6) ** BLOCK_POWER
    return clarity / clarity.sum(dim=0)


class Claims:
    """Of one step's maps, whose first `objects` words are the nouns."""

    def __init__(self, maps: Tensor, objects: int) -> None:
        shares = block_shares(maps[:, :, :, :objects])
        self.maps = (shares * maps).sum(dim=0)
        """The blocks' weighted mean. (image, frame, word, h, w)"""
        mixed = standardised((shares * standardised(maps)).sum(dim=0))
        self.strength = standardised(blurred(mixed + 1))
        """Each word's standardised claim. The 1 lowers it near the edge, which cuts objects off."""

    def summed(self, pool: Sparse) -> Tensor:
        """`strength`, from words to objects. -> (image, frame, object, h, w)."""
        return pool(self.strength.movedim(2, 1)).movedim(1, 2)


def standing_out(maps: Tensor) -> Tensor:
    """How far each pixel rises above its map's mean, as a share of the peak: 0 to 1."""
    above = (maps - maps.mean(dim=PIXELS, keepdim=True)).clamp_min(0)
    return above / maps.amax(dim=PIXELS, keepdim=True).clamp_min(TINY)

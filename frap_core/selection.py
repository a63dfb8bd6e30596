"""Which noises are candidates, how many there is time for, and which of them wins."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .errors import FrapError

MOST = 32
STRIDE = 64
PAPER_CANDIDATES = 4


class Candidates:
    """Other noises for each image of `noise` (image, ...), which is candidate 0.

    They are seeded by the image's own noise, so they depend on no seed widget, batch or index, and
    images share them only if they share that noise.
    """

    def __init__(self, noise: Tensor) -> None:
        self._given = noise
        # Only the signs, because the last bits of one seed's noise differ between processors.
        signs = np.packbits((noise > 0).flatten(1).cpu().numpy(), axis=1)
        self._keys = [hashlib.sha256(row.tobytes()).digest() for row in signs]
        self._sizes = noise.flatten(1).square().mean(dim=1).sqrt()

    def draw(self, numbers: Sequence[int]) -> Tensor:
        """That candidate of each image, as strong as the noise that it stands in for."""
        return torch.stack([self._one(image, k) for image, k in enumerate(numbers)])

    def pooled(self, losses: Tensor) -> Tensor:
        """(image, candidate), alike for images that were given the same noise."""
        twins = [[i for i, other in enumerate(self._keys) if other == key] for key in self._keys]
        return torch.stack([losses[rows].nanmean(dim=0) for rows in twins])

    def _one(self, image: int, k: int) -> Tensor:
        given = self._given[image]
        if k == 0:
            return given
        # PyTorch's generator keeps only 32 bits of a seed, so images would meet by chance.
        generator = np.random.default_rng([int.from_bytes(self._keys[image], "big"), k])
        fresh = torch.from_numpy(generator.standard_normal(given.shape, np.float32))
        return fresh.to(given) * self._sizes[image]


def handed_over(indices: Sequence[int], numbers: Sequence[int]) -> list[int]:
    """The noise index of that candidate of each image."""
    return [index + STRIDE * k for index, k in zip(indices, numbers, strict=True)]


def noise_indices(images: Sequence[int], candidates: int) -> list[list[int]]:
    """Candidates that a stock sampler can be told to draw: candidate k of the image with noise
    index i is noise index i + 64k, whatever the batch size. -> [candidate][image]"""
    table = [handed_over(images, [k] * len(images)) for k in range(candidates)]
    if len({index for row in table for index in row}) < len(set(images)) * candidates:
        raise FrapError(
            f"Two images of this batch would share a candidate noise, because their places in the "
            f"batch are a multiple of {STRIDE} apart. Use a batch of at most {STRIDE}, or set "
            f"candidates to 1."
        )
    return table


def affordable(budget: float, steps: int, cost: float) -> int:
    """How many candidates, at `cost` steps each, take at most `budget` times a run of `steps`."""
    return min(MOST, int(budget * steps / cost))


def usual_budget(steps: int) -> float:
    """The share of a plain run that the default spends on candidates. With the places' own cost,
    that keeps it within 1.5 times a plain run, and within 1.25 times from 50 steps on."""
    return min(0.42, max(0.2, 10 / steps))


def winners(losses: Tensor) -> Tensor:
    """The candidate with the lowest finite loss; the earliest on a tie. (image, k) -> (image,)."""
    return losses.nan_to_num(torch.inf, torch.inf, torch.inf).argmin(dim=1)


def read_pick(pick: str) -> tuple[int, ...]:
    """The candidates that a user typed: none, one for all images, or one for each."""
    parts = re.findall(r"[^\s,;\uff0c]+", pick)
    if wrong := [p for p in parts if not (p.isdecimal() and len(p) < 9 and int(p) < MOST)]:
        raise FrapError(
            f'"{wrong[0][:20]}" in pick is no candidate. Write a number from 0 to {MOST - 1}, or '
            f'one for each image, as in "2, 0, 1". Leave it empty for the best.'
        )
    return tuple(map(int, parts))


def picked(pick: Sequence[int], images: int) -> list[int]:
    if len(pick) not in (1, images):
        raise FrapError(
            f"pick names {len(pick)} candidates, and the batch has {images} "
            f"image{'s' * (images > 1)}. Write one number for each image, one for all, or none."
        )
    return list(pick) * (images // len(pick))

"""Which noises are candidates, and which of them wins."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from .errors import FrapError

STRIDE = 64
"""Candidate k of the image with noise index i is noise index i + 64k, whatever the batch size."""
MOST = 32
JUDGING_STEPS = 0.5
"""The pass that judges a candidate costs at most this much of a guided step."""


def affordable(budget: float, steps: int, trial_steps: int) -> int:
    """How many candidates, each run for `trial_steps`, cost `budget` times a run of `steps`."""
    return min(MOST, int(budget * steps / (trial_steps + JUDGING_STEPS)))


def noise_indices(images: Sequence[int], candidates: int) -> list[list[int]]:
    """Each candidate's noise index for each image. -> [candidate][image]"""
    table = [[image + STRIDE * k for image in images] for k in range(candidates)]
    if len({index for row in table for index in row}) < len(set(images)) * candidates:
        raise FrapError(
            f"Two images of this batch would share a candidate noise, because their places in the "
            f"batch are a multiple of {STRIDE} apart. Use a batch of at most {STRIDE}, or set "
            f"candidates to 1."
        )
    return table


def winners(losses: Tensor) -> Tensor:
    """The candidate with the lowest finite loss; the earliest on a tie. (image, k) -> (image,)."""
    return losses.nan_to_num(torch.inf, torch.inf, torch.inf).argmin(dim=1)

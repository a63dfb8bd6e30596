"""The default's loss: how far a run's maps are from one clear spot for each object."""

from __future__ import annotations

import torch
from torch import Tensor

from .claims import Claims, blurred, standardised, standing_out
from .losses import TINY, peaks
from .objective import Measurement
from .placing import Places, object_sums

FIT_WEIGHT = 4.0
"""Brings that term's spread between candidates near to the others'."""


def absence_loss(nouns: Tensor) -> Tensor:
    """Minus the logarithm of the weakest noun's blurred peak. (..., object, h, w) -> (...)."""
    return -peaks(blurred(nouns)).amin(dim=-1).clamp_min(TINY).log()


def straying_loss(claims: Tensor, places: Tensor) -> Tensor:
    """How much more objects claim outside their places than inside, as a doubled or a missing one
    does. 2 x (..., object, h, w) -> (...)."""
    return (peaks(claims * (1 - places)) - peaks(claims * places)).mean(dim=-1)


def misfit_loss(nouns: Tensor, places: Tensor) -> Tensor:
    """Minus the nouns' mean correlation with their places. 2 x (..., object, h, w) -> (...)."""
    return -(standardised(nouns) * standardised(places)).mean(dim=(-3, -2, -1))


class Judge:
    """Measures one prompt. Only its `main` objects count, or all if that is 0, and no scene."""

    def __init__(self, places: Places, main: int) -> None:
        self._words = words = places.words
        things, device = words.layout.subjects, words.owners.device
        counted = [i for i, thing in enumerate(things) if thing.role != "scene"]
        self._counted = torch.tensor(
            (counted or [*range(len(things))])[: main or None], device=device
        )
        holders = {i: things[i].owner if things[i].role == "belongs" else i for i in counted}
        rows = {i: places.objects.index(h) for i, h in holders.items() if h in places.objects}
        self._pool = object_sums(words.layout, list(rows), device)
        self._placed, self._rows = torch.tensor([[*rows], [*rows.values()]], device=device).long()

    def __call__(self, claims: Claims, places: Tensor | None) -> Measurement:
        """With the places that were found from these claims. A video shows its middle frame."""
        loss = absence_loss(claims.maps[:, :, self._counted])
        if places is not None:
            own, nouns = places[:, :, self._rows], claims.maps[:, :, self._placed]
            loss = loss + straying_loss(claims.summed(self._pool), own)
            loss = loss + FIT_WEIGHT * misfit_loss(nouns, own)
        shown = standing_out(claims.maps[:, claims.maps.shape[1] // 2])
        return Measurement(loss.mean(dim=1), peaks(self._words.nouns(shown)), shown)

"""FRAP's loss, as the settings compose it."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from . import losses
from .maps import WordMaps, smooth
from .settings import Settings


@dataclass(frozen=True)
class Measurement:
    loss: Tensor
    """(image,)"""
    presence: Tensor
    """(image, object): the peak of each object's map"""
    maps: Tensor
    """(image, word, h, w)"""


class Objective:
    """FRAP eq. 8, `presence - λ·binding`, of attention (image, token, h, w)."""

    @torch.inference_mode(False)
    def __init__(self, words: WordMaps, settings: Settings) -> None:
        self.words = words
        self.settings = settings
        shares = torch.ones(words.objects, device=words.owners.device)
        if 0 < (main := settings.loss_main_objects) < words.objects:
            shares[main:] = 1 / (words.objects - main)
        self._object_shares = shares / shares.sum()
        self._pair_shares = shares[words.owners] / shares[words.owners].sum()

    def __call__(self, attention: Tensor) -> Measurement:
        maps = self.words.sharpened(attention, self.settings.loss_sharpness)
        presence = losses.peaks(self.words.nouns(maps))
        loss = self._absence(attention, maps, presence)
        if self.settings.loss_binding != "none" and len(self.words.owners):
            loss = loss - self.settings.loss_binding_weight * self._binding(maps)
        return Measurement(loss, presence, maps)

    def _absence(self, attention: Tensor, maps: Tensor, presence: Tensor) -> Tensor:
        """FRAP eq. 5-6 and its variants. -> (image,)"""
        match self.settings.loss_presence:
            case "mean_peak":
                return (1 - presence) @ self._object_shares
            case "worst_peak":
                return 1 - presence.amin(dim=1)
            case "log_peak":
                raw = losses.peaks(smooth(self.words.nouns(self.words.raw(attention))))
                return -raw.clamp_min(losses.TINY).log() @ self._object_shares
            case "total_variation":
                return -losses.total_variation(self.words.nouns(maps)) @ self._object_shares
        return 0 * presence.sum(dim=1)

    def _binding(self, maps: Tensor) -> Tensor:
        """FRAP eq. 7 and its variants: higher is better bound. -> (image,)"""
        nouns = self.words.nouns(maps)[:, self.words.owners]
        p, q = losses.pixel_distributions(nouns, self.words.modifiers(maps))
        match self.settings.loss_binding:
            case "jensen_shannon":
                return -losses.jensen_shannon(p, q) @ self._pair_shares
            case "kullback_leibler":
                return -losses.kullback_leibler(p, q) @ self._pair_shares
        return losses.overlap(p, q) @ self._pair_shares

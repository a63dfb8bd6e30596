"""FRAP's loss, as the settings compose it."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from . import losses
from .layout import Layout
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
        self._contrast = _own_less_rivals(words.layout).to(words.owners.device)

    def __call__(self, attention: Tensor) -> Measurement:
        maps = self.words.sharpened(attention, self.settings.loss_sharpness)
        raw = smooth(self.words.raw(attention))
        presence = losses.peaks(self.words.nouns(maps))
        loss = self._absence(raw, maps, presence)
        if self.settings.loss_binding != "none" and len(self.words.owners):
            binding = self._binding(raw, maps) @ self._pair_shares
            loss = loss - self.settings.loss_binding_weight * binding
        return Measurement(loss, presence, maps)

    def _absence(self, raw: Tensor, maps: Tensor, presence: Tensor) -> Tensor:
        """FRAP eq. 5-6 and its variants. -> (image,)"""
        match self.settings.loss_presence:
            case "mean_peak":
                return (1 - presence) @ self._object_shares
            case "worst_peak":
                return 1 - presence.amin(dim=1)
            case "log_peak":
                peaks = losses.peaks(self.words.nouns(raw))
                return -peaks.clamp_min(losses.TINY).log() @ self._object_shares
            case "total_variation":
                return -losses.total_variation(self.words.nouns(maps)) @ self._object_shares
        return 0 * presence.sum(dim=1)

    def _binding(self, raw: Tensor, maps: Tensor) -> Tensor:
        """FRAP eq. 7 and its variants: higher is better bound. -> (image, modifier)"""
        if self.settings.loss_binding == "contrast":
            alike = losses.correlations(self.words.modifiers(raw), self.words.nouns(raw))
            return (alike * self._contrast).sum(dim=2)
        nouns = self.words.nouns(maps)[:, self.words.owners]
        p, q = losses.pixel_distributions(nouns, self.words.modifiers(maps))
        match self.settings.loss_binding:
            case "jensen_shannon":
                return -losses.jensen_shannon(p, q)
            case "kullback_leibler":
                return -losses.kullback_leibler(p, q)
        return losses.overlap(p, q)


def _own_less_rivals(layout: Layout) -> Tensor:
    """Takes a modifier's own object, less the mean of those that it does not describe: in "a red
    car and a red bus" neither is the other's rival. -> (modifier, object)."""
    described = [{word.text.casefold() for word in s.modifiers} for s in layout.subjects]
    texts = [word.text.casefold() for word in layout.words[len(described) :]]
    rivals = torch.tensor([[text not in own for own in described] for text in texts])
    rivals = rivals.reshape(len(texts), len(described))
    own = torch.eye(len(described))[list(layout.owners)]
    return own - rivals / rivals.sum(dim=1, keepdim=True).clamp_min(1)

"""FRAP's loss, as the settings compose it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor

from . import losses
from .maps import WordMaps, smooth
from .settings import Settings
from .sparse import Sparse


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
        self._contrast = Contrast(words) if settings.loss_binding == "contrast" else None

    def __call__(self, attention: Tensor) -> Measurement:
        maps = self.words.sharpened(attention, self.settings.loss_sharpness)
        reads_raw = self._contrast is not None or self.settings.loss_presence == "log_peak"
        raw = smooth(self.words.raw(attention)) if reads_raw else maps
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
        if self._contrast:
            return self._contrast(raw)
        nouns = self.words.nouns(maps)[:, self.words.owners]
        p, q = losses.pixel_distributions(nouns, self.words.modifiers(maps))
        match self.settings.loss_binding:
            case "jensen_shannon":
                return -losses.jensen_shannon(p, q)
            case "kullback_leibler":
                return -losses.kullback_leibler(p, q)
        return losses.overlap(p, q)


class Contrast:
    """A modifier's correlation with its own object, less its mean correlation with the objects that
    it does not describe: in "a red car and a red bus" neither is the other's rival."""

    @torch.inference_mode(False)
    def __init__(self, words: WordMaps) -> None:
        self._words, device = words, words.owners.device
        texts = [word.text.casefold() for word in words.layout.words[words.objects :]]
        described: dict[str, set[int]] = defaultdict(set)
        for text, owner in zip(texts, words.layout.owners, strict=True):
            described[text].add(owner)
        rows = {text: row for row, text in enumerate(described)}
        entries = ((rows[text], owner, 1.0) for text in rows for owner in described[text])
        self._sum_described = Sparse(entries, len(rows), device)
        self._rows = torch.tensor([rows[text] for text in texts], dtype=torch.long, device=device)
        rivals = [words.objects - len(described[text]) for text in texts]
        self._shares = torch.tensor([1 / n if n else 0.0 for n in rivals], device=device)[:, None]

    def __call__(self, maps: Tensor) -> Tensor:
        """(image, word, h, w) -> (image, modifier)"""
        patterns = losses.patterns(maps)
        nouns, modifiers = self._words.nouns(patterns), self._words.modifiers(patterns)
        rivals = nouns.sum(dim=1, keepdim=True) - self._sum_described(nouns)[:, self._rows]
        return (modifiers * (nouns[:, self._words.owners] - self._shares * rivals)).sum(dim=2)

"""The latent-nursing methods. Each is a loss and a schedule."""

from __future__ import annotations

from typing import ClassVar

import torch
from torch import Tensor

from . import losses
from .maps import WordMaps
from .objective import Measurement


class Method:
    """A loss of attention (image, token, h, w), for one prompt."""

    refinement: ClassVar[tuple[tuple[float, int], ...]] = ((0.0, 0),) * 3
    """At each milestone, the score to reach and the most rounds to spend on it."""
    decays: ClassVar[bool] = True
    """Whether the step size falls through the run."""
    needs_modifiers: ClassVar[bool] = False

    def __init__(self, words: WordMaps, binding: bool) -> None:
        self.words = words
        self.reads_fine_layers = False

    def __call__(self, attention: Tensor, fine: Tensor | None, phase: int) -> Measurement:
        """`fine` is the finer layers' attention, shrunk to the same size, if it was asked for."""
        maps = self.words.sharpened(attention)
        loss = self.loss(attention, maps, fine, phase)
        return Measurement(loss, losses.peaks(self.words.nouns(maps)), maps)

    def loss(self, attention: Tensor, maps: Tensor, fine: Tensor | None, phase: int) -> Tensor:
        raise NotImplementedError

    def score(self, measured: Measurement) -> Tensor:
        """What refinement holds against its threshold. -> (image,)."""
        return measured.presence.amin(dim=1)


class AttendAndExcite(Method):
    """Chefer et al. 2023: raise the weakest object's peak."""

    refinement = ((0.05, 20), (0.5, 20), (0.8, 20))

    def loss(self, attention: Tensor, maps: Tensor, fine: Tensor | None, phase: int) -> Tensor:
        return 1 - losses.peaks(self.words.nouns(maps)).amin(dim=1)


class DivideAndBind(Method):
    """Li et al. 2023: the worst object's `w·JSD - TV`; JSD is the mean over its modifiers."""

    refinement = ((0.05, 50), (0.2, 20), (0.3, 20))
    binding_weights = (1, 5, 10)

    @torch.inference_mode(False)
    def __init__(self, words: WordMaps, binding: bool) -> None:
        super().__init__(words, binding)
        self.reads_fine_layers = binding and len(words.owners) > 0
        owned = words.owners[:, None] == torch.arange(words.objects, device=words.owners.device)
        self._mean_by_object = owned / owned.sum(dim=0).clamp_min(1)

    def loss(self, attention: Tensor, maps: Tensor, fine: Tensor | None, phase: int) -> Tensor:
        nouns = self.words.nouns(maps)
        each = -losses.total_variation(nouns)
        if self.reads_fine_layers:
            modifiers = self.words.modifiers(maps if fine is None else self.words.sharpened(fine))
            apart = losses.clipped_jensen_shannon(nouns[:, self.words.owners], modifiers)
            each = each + self.binding_weights[phase] * apart @ self._mean_by_object
        return each.amax(dim=1)

    def score(self, measured: Measurement) -> Tensor:
        return losses.variation_from_last_row(self.words.nouns(measured.maps)).amin(dim=1)


class SynGen(Method):
    """Rassin et al. 2023: pull each modifier's map to its noun's, and push both from the rest."""

    decays = False
    needs_modifiers = True

    @torch.inference_mode(False)
    def __init__(self, words: WordMaps, binding: bool) -> None:
        super().__init__(words, binding)
        layout, device = words.layout, words.owners.device
        longest = max(len(word.positions) for word in layout.words)
        spelled = [(word.positions * longest)[:longest] for word in layout.words]
        self._tokens = torch.tensor(spelled, device=device)

        outside = torch.tensor([kind == "text" for kind in layout.kinds]).repeat(words.objects, 1)
        for row, subject in zip(outside, layout.subjects, strict=True):
            row[subject.positions] = False
        means = outside / outside.sum(dim=1, keepdim=True).clamp_min(1)
        self._mean_outside = means.to(device)[words.owners]

    def loss(self, attention: Tensor, maps: Tensor, fine: Tensor | None, phase: int) -> Tensor:
        own = attention[:, : self._mean_outside.shape[1]]
        by_token = losses.token_distances(own, self._tokens.flatten())
        by_word = by_token.unflatten(1, self._tokens.shape).amax(dim=2)
        nouns, modifiers = by_word[:, self.words.owners], self.words.modifiers(by_word)
        spelled = self._tokens[self.words.objects :].expand(len(own), -1, -1)
        together = nouns.gather(2, spelled).amax(dim=2)
        apart = ((nouns + modifiers) * self._mean_outside).sum(dim=2) / 2
        return (together - apart).sum(dim=1)


METHODS: dict[str, type[Method]] = {
    "divide_and_bind": DivideAndBind,
    "attend_and_excite": AttendAndExcite,
    "syngen": SynGen,
}

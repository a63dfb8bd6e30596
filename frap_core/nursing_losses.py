"""The latent-nursing methods. Each is a loss and a schedule."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle, islice
from typing import ClassVar

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from . import losses
from .maps import WordMaps
from .objective import Measurement
from .sparse import means

PAIRS_AT_ONCE = 64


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
        owned: list[list[int]] = [[] for _ in range(words.objects)]
        for modifier, owner in enumerate(words.layout.owners):
            owned[owner].append(modifier)
        self._mean_by_object = means(owned, words.owners.device)

    def loss(self, attention: Tensor, maps: Tensor, fine: Tensor | None, phase: int) -> Tensor:
        nouns = self.words.nouns(maps)
        each = -losses.total_variation(nouns)
        if self.reads_fine_layers:
            modifiers = self.words.modifiers(maps if fine is None else self.words.sharpened(fine))
            apart = losses.clipped_jensen_shannon(nouns[:, self.words.owners], modifiers)
            each = each + self._mean_by_object(self.binding_weights[phase] * apart)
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
        spelled = _filled([word.positions for word in layout.words], device)
        self._nouns, self._modifiers = spelled[words.owners], spelled[words.objects :]
        self._own = _filled([thing.positions for thing in layout.subjects], device)
        self._text = torch.tensor([kind == "text" for kind in layout.kinds], device=device)

    def loss(self, attention: Tensor, maps: Tensor, fine: Tensor | None, phase: int) -> Tensor:
        tokens = losses.token_distributions(attention[:, : len(self._text)])
        pairs = len(self._modifiers)
        if pairs <= PAIRS_AT_ONCE:
            return self._loss_of(slice(None), *tokens)
        # Distances from every word to every token are too many to keep for the way back.
        some = (slice(at, at + PAIRS_AT_ONCE) for at in range(0, pairs, PAIRS_AT_ONCE))
        parts = [checkpoint(self._loss_of, part, *tokens, use_reentrant=False) for part in some]
        return torch.stack(parts).sum(dim=0)

    def _loss_of(self, pairs: slice, p: Tensor, log: Tensor, own: Tensor) -> Tensor:
        """The sum over some (noun, modifier) pairs. -> (image,)."""
        spelled = torch.stack([self._nouns[pairs], self._modifiers[pairs]])
        by_token = losses.token_distances(p, log, own, spelled.flatten())
        nouns, modifiers = by_token.unflatten(1, spelled.shape).amax(dim=3).unbind(dim=1)
        together = nouns.gather(2, spelled[1].expand(len(p), -1, -1)).amax(dim=2)
        inside = self._own[self.words.owners[pairs]]
        outside = self._text.expand(len(inside), -1).scatter(1, inside, False)
        shares = outside / outside.sum(dim=1, keepdim=True).clamp_min(1)
        return (together - ((nouns + modifiers) * shares).sum(dim=2) / 2).sum(dim=1)


def _filled(rows: Sequence[Sequence[int]], device: torch.device) -> Tensor:
    """Rows of positions, each repeated to the length of the longest."""
    longest = max(map(len, rows))
    return torch.tensor([[*islice(cycle(row), longest)] for row in rows], device=device)


METHODS: dict[str, type[Method]] = {
    "divide_and_bind": DivideAndBind,
    "attend_and_excite": AttendAndExcite,
    "syngen": SynGen,
}

"""The terms that the methods' losses are made of. Maps are (image, word, h, w)."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import normalize

PIXELS = (-2, -1)
TINY = 1e-12


def peaks(maps: Tensor) -> Tensor:
    """FRAP eq. 5: an object is as present as its map's highest point. -> (image, word)."""
    return maps.amax(dim=PIXELS)


def total_variation(maps: Tensor) -> Tensor:
    """Divide & Bind's attendance: mean steps across plus mean steps down. -> (image, word)."""
    return _mean_size(maps.diff(dim=-1)) + _mean_size(maps.diff(dim=-2))


def variation_from_last_row(maps: Tensor) -> Tensor:
    """Total variation as Divide & Bind's authors compute it, each row against the last one.
    Their refinement thresholds go with this. -> (image, word)."""
    return _mean_size(maps.diff(dim=-1)) + _mean_size(maps[..., :-1, :] - maps[..., -1:, :])


def _mean_size(steps: Tensor) -> Tensor:
    return steps.abs().sum(dim=PIXELS) / max(1, steps.shape[-2] * steps.shape[-1])


def pixel_distributions(nouns: Tensor, modifiers: Tensor) -> tuple[Tensor, Tensor]:
    """Scale each modifier to its noun's peak, and softmax both. -> 2 x (image, pair, pixel)."""
    scale = peaks(nouns) / peaks(modifiers).clamp_min(TINY)
    return nouns.flatten(2).softmax(dim=2), (modifiers.flatten(2) * scale[..., None]).softmax(dim=2)


def overlap(p: Tensor, q: Tensor) -> Tensor:
    """FRAP eq. 7: the mean of the smaller probability. (image, pair, pixel) -> (image, pair)."""
    return torch.minimum(p, q).mean(dim=-1)


def patterns(maps: Tensor) -> Tensor:
    """Maps centred and of length 1, so that the dot product of two is Pearson's correlation over
    pixels, which no map's size sways. -> (image, word, pixel)."""
    return normalize(maps.flatten(2) - maps.mean(dim=PIXELS)[..., None], dim=2)


def kullback_leibler(p: Tensor, q: Tensor) -> Tensor:
    """The mean of the two directions, in nats. (image, pair, pixel) -> (image, pair)."""
    return ((p - q) * (p.log() - q.log())).sum(dim=-1) / 2


def jensen_shannon(p: Tensor, q: Tensor) -> Tensor:
    """In nats. (image, pair, pixel) -> (image, pair)."""
    middle = (p + q) / 2
    return (p * (p / middle).log() + q * (q / middle).log()).sum(dim=-1) / 2


def clipped_jensen_shannon(nouns: Tensor, modifiers: Tensor) -> Tensor:
    """Divide & Bind's binding: the divergence of what rises above a floor. -> (image, pair)."""
    p, q = pixel_distributions(nouns, modifiers)
    floor = (torch.where(total_variation(nouns) >= 0.1, 0.2, 0.3) * p.amax(dim=-1))[..., None]
    return jensen_shannon((p - floor).clamp_min(0) + 1e-5, (q - floor).clamp_min(0) + 1e-5)


def token_distributions(attention: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each token's map divided by its sum, its logarithm, and their dot product, for
    `token_distances`. -> 2 x (image, token, pixel), (image, token)."""
    p = attention.flatten(2).clamp_min(TINY)
    p = p / p.sum(dim=2, keepdim=True)
    log = (p * p.shape[2]).log()  # near 0, so the sums of `token_distances` cancel less
    return p, log, (p * log).sum(dim=2)


def token_distances(p: Tensor, log: Tensor, own: Tensor, rows: Tensor) -> Tensor:
    """SynGen's D: `kullback_leibler` from the tokens `rows` to every token. Matrix products spare
    a tensor of all pairs' pixels. -> (image, row, token)."""
    return (own[:, rows, None] + own[:, None] - p[:, rows] @ log.mT - log[:, rows] @ p.mT) / 2

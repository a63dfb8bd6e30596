"""Giving each object a place: a bias on the attention logits, made from the run's own maps.

Places are (image, frame, object, h, w): 1 at a place's heart, and 0 far from it.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from .bias import Bias
from .claims import Claims
from .layout import Layout
from .maps import WordMaps
from .settings import Settings
from .sparse import Sparse

MOST_PLACES = 6
CLOSED = 0.37
"""No two places have their hearts closer than this share of the picture's side."""
LEAST_RADIUS = 0.13
RIVAL = 1 / 3
"""In a rival's place an object is held back by this much more than elsewhere."""
STAYING = 2.0
"""Added to an object's claim on the place that it has, so that places do not jump about."""
SIDE_PULL = 6.0
"""Added to a claim for each side's length that it lies in the direction that the prompt asks."""
DIRECTIONS = {"left": (0, -1), "right": (0, 1), "above": (-1, 0), "below": (1, 0)}


def competitors(layout: Layout) -> list[int]:
    """The object of each place, the main ones first. A plural has a place for each of its number,
    or none if that is unknown or they do not fit. A lone subject competes with nothing."""
    found: list[int] = []
    for index, thing in enumerate(layout.subjects):
        if thing.role == "independent" and len(found) + (thing.number or 0) <= MOST_PLACES:
            found += [index] * (thing.number or 0)
    return found if len(found) > 1 else []


def points(maps: Tensor) -> Tensor:
    """Each pixel's (y, x) from the middle, as shares of the picture's mean side. -> (pixel, 2)."""
    axes = (torch.arange(n, device=maps.device) - (n - 1) / 2 for n in maps.shape[-2:])
    return torch.cartesian_prod(*axes) / math.sqrt(maps.shape[-2] * maps.shape[-1])


def spots(strength: Tensor, wanted: Tensor, total: int, size: float) -> Tensor:
    """The strongest claim takes its spot, whose surroundings are then closed. That is repeated
    until each object has its `wanted` (object,) places, `total` in all. (..., object, h, w)."""
    at, shape = points(strength), strength.shape
    claims = still_open = strength.flatten(-2).flatten(0, -3)
    images, objects, pixels = claims.shape
    places, left = torch.zeros_like(claims), wanted.expand(images, -1)[..., None]
    for _ in range(total):
        best = still_open.masked_fill(left == 0, -torch.inf).flatten(1).argmax(dim=1)
        taker = (best // pixels)[:, None, None] == torch.arange(objects, device=at.device)[:, None]
        # The heart is the middle of what the taker claims around its strongest open pixel.
        near = (still_open * taker).sum(dim=1) - _distances(at, at[best % pixels]) / CLOSED**2 * 2
        far = _distances(at, near.softmax(dim=1) @ at)
        own = (claims * taker).sum(dim=1)
        claimed = (own > own.gather(1, best[:, None] % pixels) / 2) & (far < CLOSED**2)
        radius = size * (claimed.float().mean(dim=1, keepdim=True) / math.pi).sqrt()
        place = (-((far / radius.clamp_min(LEAST_RADIUS) ** 2) ** 2) / 2).exp()
        places = places.maximum(taker * place[:, None])
        still_open, left = still_open - 100 * (far < CLOSED**2)[:, None], left - taker.long()
    return places.view(shape)


def _distances(at: Tensor, centres: Tensor) -> Tensor:
    """Squared. (pixel, 2), (image, 2) -> (image, pixel)."""
    return (at - centres[:, None]).square().sum(dim=2)


class Places:
    """One prompt's places. With `free` it has none, and only the user's pushes act."""

    def __init__(
        self, words: WordMaps, settings: Settings, strength: float = 1.0, free: bool = False
    ) -> None:
        layout, device = words.layout, words.owners.device
        self.words, self._settings, self._strength = words, settings, strength
        self._competitors = [] if free else competitors(layout)
        self.objects = list(dict.fromkeys(self._competitors))
        """The indices of the objects that have places."""
        self._pushes = any(thing.push != 1 for thing in layout.subjects)
        self.acts = bool(strength and (self.objects or self._pushes))
        self._wanted = torch.tensor([*map(self._competitors.count, self.objects)], device=device)
        self._pool = object_sums(layout, self.objects, device)
        self._pulls = _pulls(layout, self.objects).to(device)
        tokens, self._owners = _channels(layout, self.objects)
        self._tokens = tokens.to(device)

    def find(self, claims: Claims, earlier: Tensor | None = None) -> Tensor | None:
        """From one step's claims, and the places that it had. None if no object gets one."""
        if not self.objects:
            return None
        own = claims.summed(self._pool)
        own = own.lerp(own.mean(dim=1, keepdim=True), 0.5)  # a video's frames agree in part
        own = own + SIDE_PULL * (self._pulls @ points(own).T).view(own.shape[-3:])
        if earlier is not None and earlier.shape == own.shape:
            own = own + STAYING * earlier
        return spots(own, self._wanted, len(self._competitors), self._settings.places_size)

    def bias(self, places: Tensor | None) -> Bias | None:
        """For the next step. With no places yet, it holds only the pushes, if there are any."""
        if not self.acts or (places is None and not self._pushes):
            return None
        if places is None:
            return Bias(self._tokens.new_ones(1, 1, 1, 1, 1), self._tokens[-1:])
        inside, outside = self._settings.places_inside, self._settings.places_outside
        rivals = (places.sum(dim=2, keepdim=True) - places).clamp(max=1)
        # What belongs to an object may stick out of its place.
        reach = torch.cat([places, *(places[:, :, i, None].sqrt() for i in self._owners)], dim=2)
        rivals = torch.cat([rivals, *(rivals[:, :, i, None] for i in self._owners)], dim=2)
        pixels = inside * reach - outside * (1 - reach + RIVAL * rivals)
        # An image whose maps overflowed goes unbiased.
        pixels = self._strength * pixels.nan_to_num()
        return Bias(pad(pixels, (0, 0, 0, 0, 0, 1), value=1.0), self._tokens)


def object_sums(layout: Layout, objects: Sequence[int], device: torch.device) -> Sparse:
    """From words to these objects: the noun, plus the mean of its modifiers."""
    entries = []
    for row, index in enumerate(objects):
        noun, *modifiers = layout.word_indices(index)
        entries += [(row, noun, 1.0), *((row, word, 1 / len(modifiers)) for word in modifiers)]
    return Sparse(entries, len(objects), device)


def _pulls(layout: Layout, objects: Sequence[int]) -> Tensor:
    """Which way the prompt puts each object, from another with a place. -> (object, 2)."""
    pulls = torch.zeros(len(objects), 2)
    for row, index in enumerate(objects):
        for side, other in layout.subjects[index].sides:
            if other in objects:
                pulls[row] += torch.tensor(DIRECTIONS[side])
                pulls[objects.index(other)] -= torch.tensor(DIRECTIONS[side])
    return pulls


def _channels(layout: Layout, objects: Sequence[int]) -> tuple[Tensor, list[int]]:
    """The tokens (channel, token) of each object with a place, then of what belongs to each owner
    among those, then of the pushes; and the owners, as rows of `objects`."""
    held = {s.owner for s in layout.subjects if s.role == "belongs"}
    owners = [index for index in objects if index in held]
    tokens = torch.zeros(len(objects) + len(owners) + 1, len(layout.tokens))
    for index, thing in enumerate(layout.subjects):
        if index in objects:
            tokens[objects.index(index), thing.positions] = 1
        elif thing.role == "belongs" and thing.owner in owners:
            tokens[len(objects) + owners.index(thing.owner), thing.positions] = 1
        if thing.push != 1:
            tokens[-1, thing.positions] += math.log(thing.push)
    # A word that describes two things, as in "red cat and dog", must be free to be in both.
    uses = Counter(position for thing in layout.subjects for position in set(thing.positions))
    tokens[:-1, [position for position, count in uses.items() if count > 1]] = 0
    return tokens, [objects.index(index) for index in owners]

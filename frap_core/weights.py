"""The token weights, and the gradient that moves them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from .attention import Layers, mean_attention
from .layout import Layout
from .objective import Measurement, Objective
from .settings import Settings
from .sparse import Sparse, means

PAPER_STEPS = 50


class TokenWeights:
    """One weight for each token of each image, through one sampling run.

    `prompt` and `empty` are the embeddings (image, token, channel) of the text and of no text.
    """

    def __init__(
        self,
        layout: Layout,
        prompt: Tensor,
        empty: Tensor,
        settings: Settings,
        steps: int,
        strength: float = 1.0,
    ) -> None:
        self.prompt = prompt
        self.direction = prompt.float() - empty.float()
        self._static = settings.weights_mode == "static"
        self._ties = _ties(layout, prompt) if settings.weights_tokens == "objects" else None
        if self._static or self._ties is not None:
            moving = [position for word in layout.words for position in word.positions]
        else:
            moving = [i for i, kind in enumerate(layout.kinds) if kind == "text"]
        reach = torch.zeros(prompt.shape[1])
        extent = settings.weights_static - 1 if self._static else settings.weights_range
        reach[sorted(set(moving) - layout.held)] = strength * extent
        self._reach = reach.to(prompt.device)
        pushes = torch.ones(prompt.shape[1])
        for thing in layout.subjects if strength else ():
            pushes[thing.positions] *= thing.push
        self._pushes = pushes.to(prompt.device)
        self._alpha = torch.zeros(prompt.shape[:2], device=prompt.device)
        self._step_size = settings.weights_step_size * PAPER_STEPS / steps

    @property
    def values(self) -> Tensor:
        """FRAP eq. 9, with the range scaled by strength, times any push. -> (image, token)."""
        if self._static:
            return (self._pushes * (1 + self._reach)).expand_as(self._alpha)
        return self._pushes * (1 + self._reach * (2 * self._alpha.sigmoid() - 1))

    def embed(self, values: Tensor | None = None) -> Tensor:
        """The prompt at these weights or the current ones, exact where a weight is 1."""
        values = self.values if values is None else values
        return (self.prompt + (values - 1)[..., None] * self.direction).to(self.prompt.dtype)

    def pull_back(self, to_embedding: Tensor) -> Tensor:
        """A gradient with respect to `embed()`, as one with respect to the weights."""
        return (to_embedding * self.direction).sum(dim=-1)

    def update(self, gradient: Tensor) -> Tensor:
        """FRAP eq. 10, from the weights' gradient. An image whose gradient is not finite keeps its
        weights. -> (image,), true where they were updated."""
        share = self._alpha.sigmoid()
        slope = gradient * self._reach * 2 * share * (1 - share)
        if self._ties is not None:
            to_objects, to_tokens = self._ties
            slope = to_tokens(to_objects(slope))
        moved = self._alpha - self._step_size * slope
        finite = moved.isfinite().all(dim=1)
        self._alpha = torch.where(finite[:, None], moved, self._alpha)
        return finite

    def cosine(self, one: Tensor, other: Tensor) -> Tensor:
        """How well two gradients agree on the weights that can move. -> (image,)."""
        one, other = one * (self._reach != 0), other * (self._reach != 0)
        return (one * other).sum(dim=1) / (one.norm(dim=1) * other.norm(dim=1))


def _ties(layout: Layout, prompt: Tensor) -> tuple[Sparse, Sparse]:
    """A token moves by the mean of the objects that it names or describes. -> that matrix's
    transpose, from tokens to objects, and the matrix."""
    owners: list[set[int]] = [set() for _ in range(prompt.shape[1])]
    for index, thing in enumerate(layout.subjects):
        for position in thing.positions:
            owners[position].add(index)
    entries = ((index, at, 1 / len(own)) for at, own in enumerate(owners) for index in own)
    return Sparse(entries, len(layout.subjects), prompt.device), means(owners, prompt.device)


@torch.inference_mode(False)
@torch.enable_grad()
def keys_only_gradient(
    objective: Objective, stacks: Sequence[Layers], directions: Sequence[Tensor]
) -> tuple[Measurement, Tensor]:
    """The loss, and its gradient (image, token) in the weights with the queries held fixed.

    Keys are linear in the weights, so no pass back through the UNet is needed. `directions` holds,
    for each stack, the layers' keys of `TokenWeights.direction`.
    """
    keys = [stack.keys.detach().float().requires_grad_() for stack in stacks]
    held = [
        replace(stack, queries=stack.queries.detach(), keys=k)
        for stack, k in zip(stacks, keys, strict=True)
    ]
    measured = objective(mean_attention(held, chunks=objective.words.chunks))
    to_keys = torch.autograd.grad(measured.loss.sum(), keys)
    parts = [(g * d).sum(dim=(0, -1)) for g, d in zip(to_keys, directions, strict=True)]
    return measured, torch.stack(parts).sum(dim=0)

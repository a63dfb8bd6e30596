"""Cross-attention probabilities, from recorded queries and keys."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn.functional import interpolate

Size = tuple[int, int]


@dataclass(frozen=True)
class Layers:
    """Cross-attention layers of one shape, stacked so that they are worked on together."""

    queries: Tensor
    """(layer, image, pixel, channel)"""
    keys: Tensor
    """(layer, image, token, channel)"""
    heads: int
    size: Size
    """The height and width that the pixels fill, row by row."""


def mean_attention(
    stacks: Sequence[Layers],
    size: Size | None = None,
    resize: Literal["bilinear", "nearest"] = "bilinear",
    *,
    chunks: Sequence[int] | None = None,
) -> Tensor:
    """The mean over heads and layers, in fp32 at `size` or the largest. -> (image, token, h, w).

    With the lengths of the prompt's `chunks`, each chunk is read as if it were the whole text, and
    later tokens are left out. Otherwise every further chunk's start token would thin the maps.
    """
    size = size or max(stack.size for stack in stacks)
    total: Any = 0
    for stack in stacks:
        parts = stack.keys[:, :, : sum(chunks)].split([*chunks], dim=2) if chunks else [stack.keys]
        summed = [_SummedAttention.apply(stack.queries, keys, stack.heads) for keys in parts]
        maps = torch.cat(summed, dim=1).unflatten(-1, stack.size)
        total = total + (maps if stack.size == size else interpolate(maps, size, mode=resize))
    return total / sum(len(stack.queries) for stack in stacks)


def _head_by_head(queries: Tensor, keys: Tensor, heads: int) -> Iterator[tuple[Tensor, ...]]:
    """Scaled keys, queries and probabilities (layer, image, head, token, pixel), a few layers at a
    time, so that the probabilities never outgrow the queries. Tokens come before pixels because a
    softmax across long rows is the faster one."""
    width = queries.shape[-1] // heads
    layers = max(1, len(queries) * width // (2 * keys.shape[-2]))
    for some in zip(queries.split(layers), keys.split(layers), strict=True):
        q, k = (t.unflatten(-1, (heads, width)).transpose(-3, -2).float() for t in some)
        k = k * width**-0.5
        yield q, k, (k @ q.mT).softmax(dim=-2)


class _SummedAttention(torch.autograd.Function):
    """Head means, summed over layers. -> (image, token, pixel).

    The backward pass works the probabilities out again: kept, SDXL's would take 0.4 GB an image.
    """

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, heads: int) -> Tensor:
        ctx.save_for_backward(queries, keys)
        ctx.heads = heads
        sums = [p.sum(dim=(0, 2)) for _, _, p in _head_by_head(queries, keys, heads)]
        return torch.stack(sums).sum(dim=0) / heads

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        queries, keys = ctx.saved_tensors
        gradient = gradient[:, None] / ctx.heads
        to_queries, to_keys = [], []
        for q, k, p in _head_by_head(queries, keys, ctx.heads):
            logits = p * gradient
            logits.addcmul_(p, logits.sum(dim=-2, keepdim=True), value=-1)
            if ctx.needs_input_grad[0]:
                to_queries.append(logits.mT @ k)
            if ctx.needs_input_grad[1]:
                to_keys.append(logits @ q * q.shape[-1] ** -0.5)
        return _join_heads(to_queries, queries), _join_heads(to_keys, keys), None


def _join_heads(parts: list[Tensor], like: Tensor) -> Tensor | None:
    return torch.cat(parts).transpose(-3, -2).flatten(-2).to(like.dtype) if parts else None

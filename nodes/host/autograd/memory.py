"""What a pass with a gradient keeps, so that the host leaves room for it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from comfy.ldm.modules.attention import SpatialTransformer
from comfy.ldm.modules.diffusionmodules.openaimodel import ResBlock
from torch import nn

TRANSFORMER_COPIES = 24
"""Copies of its input that a transformer layer keeps for the way back."""
MAP_BYTES = 3 * 77 * 4
"""For each pixel and head of the largest map: three fp32 copies of a chunk's probabilities."""


def backward_bytes(
    model: Any, shape: Sequence[int], layers: Sequence[tuple[int, nn.Module]], read: list[nn.Module]
) -> int:
    """What a tracked pass through `layers`, each with its halvings of the latent's side, keeps."""
    values = probabilities = 0
    for level, layer in layers:
        pixels = math.prod(math.ceil(side / 2**level) for side in shape[2:])
        if isinstance(layer, ResBlock):
            values += pixels * 2 * (layer.channels + layer.out_channels)
        elif isinstance(layer, SpatialTransformer):
            depth = len(layer.transformer_blocks)
            values += pixels * layer.in_channels * (1 + TRANSFORMER_COPIES * depth)
            if layer in read:
                probabilities = max(probabilities, pixels * layer.transformer_blocks[0].n_heads)
    size = (model.manual_cast_dtype or model.get_dtype()).itemsize
    return shape[0] * (values * size + probabilities * MAP_BYTES)


def with_room_for_backward(model: Any, shape: Sequence[int], kept: int) -> list[int]:
    """The shape of a batch for which the host would set aside `kept` bytes more."""
    more = kept / model.memory_required([1, *shape[1:]])
    return [shape[0] + math.ceil(more), *shape[1:]]

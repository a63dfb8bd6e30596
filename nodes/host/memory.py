"""Working with ComfyUI's memory management."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from comfy import model_management
from comfy.ldm.modules.attention import SpatialTransformer
from comfy.ldm.modules.diffusionmodules.openaimodel import ResBlock

from .families import Family

TRANSFORMER_COPIES = 24
"""Copies of its input that a transformer layer keeps for the way back."""
MAP_BYTES = 3 * 77 * 4
"""For each pixel and head of the largest map: three fp32 copies of a chunk's probabilities."""
HEADROOM = 1.5
"""The margin that the host itself leaves when it batches."""


def backward_bytes(model: Any, shape: Sequence[int], fine: bool) -> int:
    """What a tracked pass keeps for a latent of this shape, up to the last layer that is read."""
    family = Family(model)
    read = family.map_blocks + (family.fine_blocks if fine else [])
    values = probabilities = 0
    for level, layer in family.up_to_last(read):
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


def with_room_for_backward(model: Any, shape: Sequence[int], fine: bool) -> list[int]:
    """The shape of a batch for which the host would set aside as much as this one needs."""
    more = backward_bytes(model, shape, fine) / model.memory_required([1, *shape[1:]])
    return [shape[0] + math.ceil(more), *shape[1:]]


def batches_that_fit(guider: Any, shape: Sequence[int]) -> int:
    """How many batches of this shape can be denoised at once, with guidance."""
    patcher = guider.model_patcher
    source = patcher if hasattr(patcher, "get_free_memory") else model_management
    each = HEADROOM * guider.inner_model.memory_required([2 * shape[0], *shape[1:]])
    return int(source.get_free_memory(patcher.load_device) // each)


@contextmanager
def advice_when_full(advice: str) -> Iterator[None]:
    """Say what to lower, in the kind of error after which the host frees its memory."""
    try:
        yield
    except RuntimeError as error:
        text = str(error).lower()  # MPS and the CPU raise a plain RuntimeError
        said = "out of memory" in text or "can't allocate memory" in text
        if not (said or isinstance(error, torch.cuda.OutOfMemoryError)):
            raise
        raise torch.cuda.OutOfMemoryError(f"FRAP ran out of memory. {advice}") from error

"""Matrices between words, objects and tokens, whose size grows no faster than the prompt."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

BLOCK = 256
"""Columns to a block. One chunk of any CLIP fits."""


class Sparse:
    """A mostly empty matrix of (row, column, value), kept as dense blocks without their empty rows.

    PyTorch's sparse tensors are missing on MPS and DirectML, and sum in no fixed order on CUDA.
    """

    @torch.inference_mode(False)
    def __init__(
        self, entries: Iterable[tuple[int, int, float]], rows: int, device: torch.device
    ) -> None:
        self._rows = rows
        by_block = defaultdict(list)
        for row, column, value in entries:
            by_block[column // BLOCK].append((row, column % BLOCK, value))
        self._blocks: dict[int, tuple[Tensor, Tensor]] = {}
        for number, found in by_block.items():
            at, columns, values = map(torch.tensor, zip(*found, strict=True))
            used, at = at.unique(return_inverse=True)
            block = torch.zeros(len(used), BLOCK).index_put((at, columns), values.float(), True)
            self._blocks[number] = used.to(device), block.to(device)

    def __call__(self, x: Tensor) -> Tensor:
        """The product along the second axis. (image, column, ...) -> (image, row, ...)."""
        parts = x.reshape(*x.shape[:2], x.shape[2:].numel()).split(BLOCK, dim=1)
        result = x.new_zeros(len(x), self._rows, parts[0].shape[2])
        for number, (used, block) in self._blocks.items():
            result.index_add_(1, used, block[:, : parts[number].shape[1]] @ parts[number])
        return result.reshape(len(x), self._rows, *x.shape[2:])


def means(groups: Iterable[Iterable[int]], device: torch.device) -> Sparse:
    """The matrix that takes the mean of each group's columns, and 0 for an empty group."""
    lists = [list(group) for group in groups]
    entries = ((row, at, 1 / len(group)) for row, group in enumerate(lists) for at in group)
    return Sparse(entries, len(lists), device)

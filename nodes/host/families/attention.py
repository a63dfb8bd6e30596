"""What every kind of attention offers: it can be read and biased during one pass."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from ....frap_core.attention import Layers
from ....frap_core.bias import Bias
from ....frap_core.errors import FrapError
from ....frap_core.maps import WordMaps

Reads = Literal["maps", "layers", "all layers"]
"""Each block's maps of the words; or a UNet's queries and keys, with or without the finer ones."""


@dataclass(frozen=True)
class ModelPass:
    """The inputs of one pass through the network."""

    latent: Tensor
    text: Tensor
    options: dict[str, Any]
    """The pass's own copy of the transformer options."""
    others: dict[str, Any]


@dataclass(frozen=True)
class Rows:
    """Where one prompt stands in a pass."""

    images: slice
    words: WordMaps
    start: int
    """Its first position in the text."""
    length: int
    """Its text's length, which the host repeats to fit a longer one of the same pass."""


@dataclass
class CapturedAttention:
    """What one prompt's attention did in a pass."""

    maps: list[Tensor] = field(default_factory=list)
    """For each block that is read: (image, frame, word, h, w)."""
    layers: list[Layers] = field(default_factory=list)
    finer_layers: list[Layers] = field(default_factory=list)
    tracked: Tensor | None = None
    """The pass's own copy of the input for which a gradient was asked."""

    def stacked_maps(self) -> Tensor:
        """At the largest of their sizes. -> (block, image, frame, word, h, w)."""
        size = max(maps.shape[-3:] for maps in self.maps)
        return torch.stack(
            [
                m if m.shape[-3:] == size else interpolate(m, size, mode="trilinear")
                for m in self.maps
            ]
        )


class Attention(ABC):
    """One model's attention between text and picture."""

    read: tuple[int, ...]
    """The numbers of the blocks that are read."""
    depth: float
    """About what share of a pass it takes to reach the last of them."""

    def _choose_blocks(self, count: int, asked: Sequence[int], usual: Sequence[int]) -> None:
        if asked and max(asked) >= count:
            raise FrapError(
                f"blocks in FRAP Settings names block {max(asked)}, and this model has blocks 0 to "
                f"{count - 1}. Name some of those, or leave it empty."
            )
        self.read = tuple(sorted(set(asked or usual)))
        self.depth = (self.read[-1] + 1) / count

    @abstractmethod
    def capture(
        self, model_pass: ModelPass, rows: Sequence[Rows], reads: Reads, on_last: Callable[[], None]
    ) -> AbstractContextManager[list[CapturedAttention]]:
        """A scope whose list gets an item for each of `rows` once every block has been read, and
        which then calls `on_last`. The list stays empty if a patch skips or hides the blocks."""

    @abstractmethod
    def bias(
        self,
        model_pass: ModelPass,
        biases: Sequence[tuple[Rows, Bias]],
        note: Callable[[str], None],
    ) -> AbstractContextManager[None]:
        """A scope that adds each bias to its rows' logits, and notes the layers that it missed."""

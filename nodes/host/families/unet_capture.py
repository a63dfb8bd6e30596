"""Recording cross-attention queries and keys during one pass through the UNet.

Module hooks see what the layers really compute, after every patch, and take no patch slot.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from comfy.ldm.modules.attention import SpatialTransformer
from comfy.ldm.modules.diffusionmodules.openaimodel import UNetModel
from torch import Tensor, nn

from ....frap_core.attention import Layers
from ....frap_core.errors import FrapError
from ..text import NEGPIP
from .attention import Rows

SAME_TOKEN = 0.9
"""The least cosine at which a layer's patch has adjusted a token, and not put another there."""


class LayerCapture(ExitStack):
    """A scope that records `blocks` for each of `rows`, and calls `on_last` after the last layer.

    A patch may run the UNet several times in one call, as Reference ControlNet does. The pass that
    counts is the one on the call's own latent, or else the last on a latent of that shape.
    """

    def __init__(
        self,
        unet: UNetModel,
        blocks: Sequence[SpatialTransformer],
        rows: Sequence[Rows],
        keep: Callable[[Rows, Layers], Any],
        on_last: Callable[[], None],
    ) -> None:
        super().__init__()
        self._unet, self._blocks, self._rows = unet, blocks, rows
        self._keep, self._on_last = keep, on_last
        self._recording = self._own_pass = False
        self.found: dict[nn.Module, list[Any]] = {}
        """For each block that has run, what `keep` made of its layers, for each of the rows."""
        self._pairs: list[tuple[Tensor, Tensor]] = []
        self._pending: dict[str, Tensor] = {}

    def __enter__(self) -> LayerCapture:
        self.enter_context(self._unet.register_forward_pre_hook(self._call_starts))
        first_layer = self._unet.input_blocks[0][0]
        self.enter_context(first_layer.register_forward_pre_hook(self._pass_starts))
        for block in self._blocks:
            self.enter_context(block.register_forward_pre_hook(self._block_starts))
            for layer in block.transformer_blocks:
                for module, hook in (
                    (layer.norm2, self._layer_starts),
                    (layer.attn2.to_q, self._queries_made),
                    (layer.attn2.to_k, partial(self._keys_made, block, layer.attn2)),
                ):
                    self.enter_context(module.register_forward_hook(hook))
        return self

    @property
    def complete(self) -> bool:
        return len(self.found) == len(self._blocks)

    def _call_starts(self, unet: nn.Module, args: tuple[Tensor, ...]) -> None:
        self._latent = args[0]

    def _pass_starts(self, layer: nn.Module, args: tuple[Tensor, ...]) -> None:
        self._recording = not self._own_pass and args[0].shape == self._latent.shape
        if self._recording:
            self._own_pass, self.found = args[0] is self._latent, {}

    def _block_starts(self, block: nn.Module, args: tuple[Tensor, ...]) -> None:
        self._size = args[0].shape[2], args[0].shape[3]
        self._context = args[1]
        self._pairs = []

    def _layer_starts(self, module: nn.Module, args: Any, pixels: Tensor) -> None:
        if self._recording:
            self._pending = {"pixels": pixels}

    def _queries_made(self, module: nn.Module, args: Any, queries: Tensor) -> None:
        if self._pending:
            self._pending.setdefault("queries", queries)

    def _keys_made(self, block: Any, attn: Any, module: nn.Module, args: Any, keys: Tensor) -> None:
        if "queries" not in self._pending:  # a patch's own use of this layer
            return
        pixels, queries = self._pending["pixels"], self._pending["queries"]
        self._pending = {}
        if not len(pixels) == len(queries) == len(keys):  # Attention Couple adds rows
            queries, keys = attn.to_q(pixels), attn.to_k(self._context)
        elif keys.shape[1] != self._context.shape[1]:
            raise FrapError(
                f"A model patch turns the prompt's {self._context.shape[1]} tokens into "
                f"{keys.shape[1]}. {NEGPIP}"
            )
        elif args[0] is not self._context:  # only the parsed words' keys may be read
            kept = torch.cosine_similarity(args[0].float(), self._context.float(), dim=-1)
            keys = keys.where(
                kept.amin(dim=1)[:, None, None] > SAME_TOKEN, attn.to_k(self._context)
            )
        self._pairs.append((queries, keys))
        if len(self._pairs) == len(block.transformer_blocks):
            self.found[block] = [self._keep(r, self._stack(r, attn.heads)) for r in self._rows]
            self._pairs = []
            if self.complete and self._own_pass:
                self._on_last()

    @torch.inference_mode(False)  # the copies can then be differentiated
    def _stack(self, rows: Rows, heads: int) -> Layers:
        queries = torch.stack([q[rows.images] for q, _ in self._pairs])
        keys = torch.stack([k[rows.images, : rows.length] for _, k in self._pairs])
        return Layers(queries, keys, heads, self._size)

"""A Stable Diffusion UNet's cross-attention."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch
from comfy.ldm.modules.attention import SpatialTransformer
from comfy.ldm.modules.diffusionmodules.openaimodel import Downsample, UNetModel, Upsample
from comfy.model_base import BaseModel
from torch import Tensor, nn

from ....frap_core.attention import Layers, mean_attention
from ....frap_core.bias import Bias
from ..autograd.memory import backward_bytes
from .attention import Attention, CapturedAttention, ModelPass, Reads, Rows
from .bias import BiasedPass, PixelGrid
from .override import AttentionCall, overriding
from .unet_capture import LayerCapture

MAP_LEVEL = 2
"""Maps are read two halvings down, at a quarter of the latent's side."""


class UNetAttention(Attention):
    """Blocks are chosen by their place in the UNet, as patches such as Deep Shrink change their
    sizes: input 7 and 8 and output 3 to 5 on SD1.x and SD2.x; input 7 and 8, middle and output 0
    to 2 on SDXL; and the deepest attention of a shallower UNet."""

    def __init__(self, model: BaseModel, blocks: Sequence[int] = ()) -> None:
        self._model, self._unet = model, model.diffusion_model
        self._layers = list(_levels(self._unet))
        found = [(n, layer) for n, layer in self._layers if isinstance(layer, SpatialTransformer)]
        level = min(MAP_LEVEL, max(n for n, _ in found))
        self._choose_blocks(len(found), blocks, [i for i, (n, _) in enumerate(found) if n == level])
        self._all = [block for _, block in found]
        self._read = [self._all[i] for i in self.read]
        self._finer = [block for n, block in found if n < level and block not in self._read]

    @contextmanager
    def capture(
        self, model_pass: ModelPass, rows: Sequence[Rows], reads: Reads, on_last: Callable[[], None]
    ) -> Iterator[list[CapturedAttention]]:
        def keep(own: Rows, layers: Layers) -> Layers | Tensor:
            """Maps are made block by block, as they are far smaller than the queries."""
            if reads != "maps":
                return layers
            return own.words.raw(mean_attention([layers], chunks=own.words.chunks))[:, None]

        finer = self._finer if reads == "all layers" else []
        captured: list[CapturedAttention] = []
        with LayerCapture(self._unet, self._read + finer, rows, keep, on_last) as capture:
            try:
                yield captured
            finally:
                for i in range(len(rows) if capture.complete else 0):
                    read, more = ([capture.found[b][i] for b in bs] for bs in (self._read, finer))
                    maps = reads == "maps"
                    captured.append(
                        CapturedAttention(read if maps else [], [] if maps else read, more)
                    )

    @contextmanager
    def bias(
        self,
        model_pass: ModelPass,
        biases: Sequence[tuple[Rows, Bias]],
        note: Callable[[str], None],
    ) -> Iterator[None]:
        batch, tokens = model_pass.text.shape[:2]
        biased = BiasedPass(biases, tokens, note)
        sizes: list[torch.Size] = []

        def handle(layer: nn.Module, call: AttentionCall) -> Tensor | None:
            grid = PixelGrid(0, 1, *sizes[-1])
            if (len(call.q), call.q.shape[2], call.k.shape[2]) != (batch, grid.span.stop, tokens):
                return None  # a patch such as Attention Couple has rearranged this layer
            return biased.attend(layer, call, grid)

        layers = {t.attn2: t.attn2 for block in self._all for t in block.transformer_blocks}
        with ExitStack() as scope:
            for block in self._all:
                hook = block.register_forward_pre_hook(lambda _, x: sizes.append(x[0].shape[2:]))
                scope.enter_context(hook)
            scope.enter_context(overriding(model_pass.options, layers, handle))
            yield
        biased.note_missed(len(layers))

    def keys_of(self, text: Tensor) -> list[Tensor]:
        """Each read block's keys (layer, image, token, channel) for an embedding."""
        text = text.to(self._model.manual_cast_dtype or self._model.get_dtype())
        return [
            torch.stack([layer.attn2.to_k(text) for layer in block.transformer_blocks])
            for block in self._read
        ]

    def backward_bytes(self, shape: Sequence[int], reads: Reads) -> int:
        """What a pass with a gradient keeps, up to the last block that it reads."""
        read = self._read + (self._finer if reads == "all layers" else [])
        last = max(i for i, (_, layer) in enumerate(self._layers) if layer in read)
        return backward_bytes(self._model, shape, self._layers[: last + 1], read)


def _levels(unet: UNetModel) -> Iterator[tuple[int, nn.Module]]:
    """Each layer, in the order that they run, with its halvings of the latent's side."""
    level = 0
    for block in (*unet.input_blocks, unet.middle_block or (), *unet.output_blocks):
        for layer in block:
            yield level, layer
            level += isinstance(layer, Downsample) - isinstance(layer, Upsample)

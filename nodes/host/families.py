"""What differs between model families: which layers are read, and how tokens are treated."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from comfy import supported_models
from comfy.ldm.modules.attention import SpatialTransformer
from comfy.ldm.modules.diffusionmodules.openaimodel import Downsample, Upsample
from torch import nn

from ...frap_core.errors import FrapError

SUPPORTED = (
    supported_models.SD15,
    supported_models.SD20,
    supported_models.SDXL,
    supported_models.SDXLRefiner,
)
MAP_LEVEL = 2
"""Maps are read two halvings down, at a quarter of the latent's side."""


def require_supported(model: Any) -> None:
    config = getattr(model.model, "model_config", model.model)
    if not isinstance(config, SUPPORTED):
        raise FrapError(
            f"FRAP works with SD1.x, SD2.x and SDXL models, and this one is "
            f"{type(config).__name__}. Load a supported checkpoint, or use the stock KSampler."
        )


class Family:
    """A supported model's UNet.

    Layers are chosen by their place in the UNet, as patches such as Deep Shrink change their sizes:
    input 7 and 8 and output 3 to 5 on SD1.x and SD2.x; input 7 and 8, middle and output 0 to 2 on
    SDXL; and the deepest attention of a shallower UNet.
    """

    def __init__(self, model: Any) -> None:
        unet = model.diffusion_model
        self.layers = list(_levels(unet))
        """(halvings of the latent's side, module), in the order that they run"""
        blocks = [(n, layer) for n, layer in self.layers if isinstance(layer, SpatialTransformer)]
        level = min(MAP_LEVEL, max(n for n, _ in blocks))
        self.map_blocks = [block for n, block in blocks if n == level]
        self.fine_blocks = [block for n, block in blocks if n < level]
        self.softmax_over_padding = not isinstance(model.model_config, supported_models.SD20)

    def up_to_last(self, blocks: list[nn.Module]) -> list[tuple[int, nn.Module]]:
        """The layers that a pass must run to reach all of `blocks`."""
        last = max(i for i, (_, layer) in enumerate(self.layers) if layer in blocks)
        return self.layers[: last + 1]


def _levels(unet: Any) -> Iterator[tuple[int, nn.Module]]:
    level = 0
    for block in (*unet.input_blocks, unet.middle_block or (), *unet.output_blocks):
        for layer in block:
            yield level, layer
            level += isinstance(layer, Downsample) - isinstance(layer, Upsample)

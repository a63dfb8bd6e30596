"""The model's latent space: a fixed change of colour coordinates, with nothing to train."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

ZOOM = 8  # picture pixels per latent pixel, as in Stable Diffusion
GAIN = 1.25 / 0.18215  # the UNet sees +-1.25, after ComfyUI applies SD1.5's latent scale


def to_latent(rgb: Tensor) -> Tensor:
    """(image, 3, h, w) in 0..1 -> (image, 4, h, w): three colour channels and ink. Black is 0."""
    ink = rgb.amax(dim=1, keepdim=True)
    return GAIN * torch.cat([2 * rgb - ink, ink], dim=1)


def to_rgb(latent: Tensor) -> Tensor:
    """The inverse of `to_latent`, clamped to 0..1."""
    return ((latent[:, :3] + latent[:, 3:]) / (2 * GAIN)).clamp(0, 1)


class Codec(torch.nn.Module):
    """The network inside a ComfyUI VAE, whose pixels run from -1 to 1."""

    def encode(self, pixels: Tensor, **_: Any) -> Tensor:
        return to_latent(functional.avg_pool2d((pixels + 1) / 2, ZOOM))

    def decode(self, latent: Tensor, **_: Any) -> Tensor:
        return functional.interpolate(2 * to_rgb(latent) - 1, scale_factor=ZOOM)

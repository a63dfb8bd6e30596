"""A rough picture of where a candidate is heading."""

from __future__ import annotations

import torch
from comfy.latent_formats import LatentFormat
from torch import Tensor
from torch.nn.functional import interpolate

SIDE = 64


def preview(denoised: Tensor, latent_format: LatentFormat) -> Tensor:
    """The host's linear guess at a latent's colours, of a video's middle frame.
    -> (image, h, w, 3) bytes."""
    if denoised.ndim == 5:
        denoised = denoised[:, :, denoised.shape[2] // 2]
    if unpack := getattr(latent_format, "latent_rgb_factors_reshape", None):
        denoised = unpack(denoised)
    shrink = min(1.0, SIDE / max(denoised.shape[2:]))
    size = [max(1, round(side * shrink)) for side in denoised.shape[2:]]
    small = interpolate(denoised, size, mode="bilinear").movedim(1, -1)
    colours = small[..., :3]
    if latent_format.latent_rgb_factors is not None:
        colours = small @ small.new_tensor(latent_format.latent_rgb_factors)
        colours += small.new_tensor(latent_format.latent_rgb_factors_bias or 0.0)
    return ((colours.nan_to_num() + 1) * 127.5).clamp(0, 255).to(torch.uint8)

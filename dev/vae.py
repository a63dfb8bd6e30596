"""Stable Diffusion's autoencoder, narrowed and filled from a seed."""

from __future__ import annotations

from typing import Any

import torch

from . import host
from .models import fill

_SHAPE = {
    "double_z": True,
    "z_channels": 4,
    "resolution": 256,
    "in_channels": 3,
    "out_ch": 3,
    "ch": 32,
    "ch_mult": [1, 1, 1, 1],
    "num_res_blocks": 1,
    "attn_resolutions": [],
}


def random_vae(seed: int = 0) -> Any:
    """A VAE with the real one's scale of 8 pixels a latent cell."""
    host.start()
    from comfy import sd
    from comfy.ldm.models.autoencoder import AutoencoderKL

    with torch.inference_mode():
        source = AutoencoderKL(embed_dim=4, ddconfig=_SHAPE)
        fill(source, seed)
        config = {"params": {"embed_dim": 4, "ddconfig": _SHAPE}}
        return sd.VAE(sd=source.state_dict(), config=config)

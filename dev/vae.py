"""Stable Diffusion's and Wan's autoencoders, narrowed and filled from a seed."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch

from . import host
from .models import fill

_SHAPE = {
    "double_z": True,
    "resolution": 256,
    "in_channels": 3,
    "out_ch": 3,
    "ch": 32,
    "num_res_blocks": 1,
    "attn_resolutions": [],
}


def random_vae(seed: int = 0, channels: int = 4, halvings: int = 3) -> Any:
    """A VAE for pictures. Three halvings give the usual 8 pixels a latent cell."""
    host.start()
    from comfy import sd
    from comfy.ldm.models.autoencoder import AutoencoderKL

    shape = _SHAPE | {"z_channels": channels, "ch_mult": [1] * (halvings + 1)}
    with torch.inference_mode():
        source = AutoencoderKL(embed_dim=channels, ddconfig=shape)
        fill(source, seed)
        config = {"params": {"embed_dim": channels, "ddconfig": shape}}
        vae = sd.VAE(sd=source.state_dict(), config=config)
    vae.latent_channels = channels
    vae.upscale_ratio = vae.downscale_ratio = 2**halvings
    return vae


def random_video_vae(seed: int = 0, channels: int = 16, halvings: int = 3) -> Any:
    """A VAE for latents of five dimensions, in which a cell after the first spans four frames."""
    vae = random_vae(seed, channels, halvings)  # ComfyUI builds Wan's only at its real size
    from comfy.ldm.wan import vae as wan21
    from comfy.ldm.wan import vae2_2 as wan22

    # Wan 2.2's folds pixels into channels for its first halving.
    kind, levels = (
        (wan21.WanVAE, 4) if halvings == 3 else (partial(wan22.WanVAE, dec_dim=8), halvings)
    )
    shape = {"dim": 8, "z_dim": channels, "dim_mult": [1] * levels, "num_res_blocks": 1}
    with torch.inference_mode():
        network = kind(**shape, temperal_downsample=[False] * (levels - 3) + [True, True])
        fill(network, seed)
        vae.first_stage_model = network.eval().to(vae.vae_dtype)
    vae.patcher = type(vae.patcher)(network, vae.patcher.load_device, vae.patcher.offload_device)
    scale = 2**halvings
    vae.latent_dim = 3
    vae.upscale_ratio = (lambda cells: max(0, 4 * cells - 3), scale, scale)
    vae.downscale_ratio = (lambda frames: (frames + 3) // 4, scale, scale)
    vae.upscale_index_formula = vae.downscale_index_formula = (4, scale, scale)
    return vae

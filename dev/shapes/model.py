"""The small model as the three objects that a checkpoint loader gives."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from dev import host, models

from .codec import ZOOM, Codec
from .scenes import CELL, COLUMNS, ROWS

WEIGHTS = Path(__file__).with_name("model.safetensors")

WIDTH, HEIGHT = COLUMNS * CELL * ZOOM, ROWS * CELL * ZOOM  # in picture pixels
STEPS = 20
GUIDANCE = 2.0

TEXT_WIDTH = 64
UNET: dict[str, Any] = {
    "channel_mult": [1, 2],
    "num_res_blocks": [0, 1],
    "transformer_depth": [1],
    "transformer_depth_middle": -1,  # a middle block without attention
    "transformer_depth_output": [0, 1, 1],
    "num_heads": 4,
    "use_linear_in_transformer": True,
}


def untrained_model() -> Any:
    """A MODEL of the right shape: SD1.5's configuration with two levels."""
    return models.random_model("sd15", width=32, text_width=TEXT_WIDTH, **UNET)


def load_clip() -> Any:
    """The frozen, seeded text encoder. The weights fit this one and no other."""
    return models.random_clip("sd15", text_width=TEXT_WIDTH, seed=0)


def load_vae() -> Any:
    """ComfyUI's own weightless VAE, with this model's codec inside."""
    host.start()
    from comfy import sd

    vae = sd.VAE({"pixel_space_vae": torch.tensor(1.0)}, dtype=torch.float32)
    vae.first_stage_model = Codec()
    vae.latent_channels = 4
    vae.downscale_ratio = vae.upscale_ratio = ZOOM
    return vae


def load(weights: Path = WEIGHTS) -> tuple[Any, Any, Any]:
    """(MODEL, CLIP, VAE)."""
    model = untrained_model()
    with torch.inference_mode():
        model.model.diffusion_model.load_state_dict(load_file(weights))
    return model, load_clip(), load_vae()

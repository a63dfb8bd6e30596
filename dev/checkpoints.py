"""A user's own Stable Diffusion checkpoint, given as a file."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from . import host


def existing_file(name: str) -> Path:
    """An argparse type. Links are kept, because a model cache's targets have no extension."""
    path = Path(name).expanduser().absolute()
    if not path.is_file():
        raise argparse.ArgumentTypeError(f"there is no file {path}")
    return path


def load(file: Path) -> tuple[Any, ...]:
    """(MODEL, CLIP, VAE), through *Load Checkpoint*."""
    host.start()
    import folder_paths

    folder_paths.add_model_folder_path("checkpoints", str(file.parent), is_default=True)
    return host.start().CheckpointLoaderSimple().load_checkpoint(file.name)


def native_side(model: Any) -> int:
    """The side, in pixels, of the pictures that a MODEL's family was trained on."""
    from comfy import latent_formats, model_base, supported_models

    config = model.model.model_config
    if isinstance(config.latent_format, latent_formats.SDXL):
        return 1024
    predicts_v = model.model.model_type == model_base.ModelType.V_PREDICTION
    return 768 if isinstance(config, supported_models.SD20) and predicts_v else 512

"""A user's model, from a checkpoint or from the separate files of its parts."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import pooch

from dev import checkpoints, host
from dev.shapes import model as shapes
from frap_core.errors import FrapError

from . import recipes
from .recipes import Recipe


class Models(NamedTuple):
    model: Any
    clip: Any
    vae: Any


def load(options: argparse.Namespace) -> tuple[Models, Recipe]:
    """The models, and how to sample with them."""
    own_files = options.checkpoint or options.diffusion_model
    models = _from_files(options) if own_files else Models(*shapes.load())
    recipe = recipes.default_recipe(models.model, as_in_the_papers=options.prompts is not None)
    if size := options.size or (None if own_files else (shapes.WIDTH, shapes.HEIGHT)):
        recipe = replace(recipe, width=size[0], height=size[1])
    given = {field.name: getattr(options, field.name, None) for field in fields(Recipe)}
    recipe = replace(recipe, **{name: value for name, value in given.items() if value is not None})
    return models._replace(model=shifted(models.model, recipe.shift)), recipe


def fingerprint(options: argparse.Namespace) -> dict[str, Any]:
    """What tells these files from any others."""
    main = options.checkpoint or options.diffusion_model or shapes.WEIGHTS
    parts = [*options.text_encoders, *filter(None, [options.vae])]
    hashes = {"checkpoint_sha256": pooch.file_hash(main)}
    return hashes | {"parts_sha256": sorted(map(pooch.file_hash, parts)) or None}


def _from_files(options: argparse.Namespace) -> Models:
    if options.checkpoint:
        model, clip, vae = checkpoints.load(options.checkpoint)
    else:
        name = _listed("diffusion_models", options.diffusion_model)
        (model,) = host.call("UNETLoader", unet_name=name, weight_dtype=options.weight_dtype)
        clip = vae = None
    kind = recipes.clip_type(model)
    if options.text_encoders:
        clip = _text_encoders(options.text_encoders, kind)
    if options.vae:
        (vae,) = host.call("VAELoader", vae_name=_listed("vae", options.vae))
    if clip is None:
        raise FrapError("The model's file holds no text encoder. Add --text-encoders FILE.")
    if vae is None or vae.first_stage_model is None:
        raise FrapError("The model's file holds no VAE. Add --vae FILE.")
    wanted = model.get_model_object("latent_format").latent_channels
    if vae.latent_channels != wanted:
        raise FrapError(
            f"The VAE has {vae.latent_channels} latent channels, and the model needs {wanted}. "
            f"Give the model's own VAE as --vae."
        )
    return Models(model, clip, vae)


def _listed(folder: str, file: Path) -> str:
    """The name by which the host's loader nodes find the file."""
    import folder_paths

    folder_paths.add_model_folder_path(folder, str(file.parent), is_default=True)
    return file.name


def _text_encoders(files: Sequence[Path], kind: str) -> Any:
    import torch
    from comfy import sd

    # As in Load CLIP: older hosts know some encoders by their weights alone.
    clip_type = getattr(sd.CLIPType, kind.upper(), sd.CLIPType.STABLE_DIFFUSION)
    with torch.inference_mode():
        return sd.load_clip([*map(str, files)], clip_type=clip_type)


def shifted(model: Any, shift: float | None) -> Any:
    if shift is None:
        return model
    if recipes.family_name(model) in recipes.UNETS:
        raise FrapError("--shift is for flow models, and this is a UNet. Leave it out.")
    host.load_extras("model_advanced")
    in_thousands = getattr(model.get_model_object("model_sampling"), "multiplier", 1) == 1000
    node = "ModelSamplingSD3" if in_thousands else "ModelSamplingAuraFlow"
    return host.call(node, model=model, shift=shift)[0]

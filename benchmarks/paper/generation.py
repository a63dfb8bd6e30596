"""Make each method's pictures through the real nodes, and measure what they cost."""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from tqdm import tqdm

from benchmarks import methods
from dev import host

from .loading import Models
from .recipes import Recipe
from .store import Job

WARM_UP_STEPS = 4


def empty_latent(models: Models, recipe: Recipe) -> dict[str, Any]:
    """The family's own, with one frame for a video model."""
    form, cell = (
        models.model.get_model_object("latent_format"),
        models.vae.spacial_compression_decode(),
    )
    frames = [1] * (form.latent_dimensions - 2)
    size = recipe.height // cell, recipe.width // cell
    return {"samples": torch.zeros(1, form.latent_channels, *frames, *size)}


def draw(job: Job, models: Models, recipe: Recipe) -> tuple[Image.Image, dict[str, float]]:
    """A picture and its costs, from the prompt's text to the decoded pixels."""
    model, clip, vae = models
    names = "steps", "cfg", "sampler_name", "scheduler", "negative"
    sampling, empty = {name: getattr(recipe, name) for name in names}, empty_latent(models, recipe)
    batches: list[int] = []
    network = model.model.diffusion_model
    with network.register_forward_pre_hook(lambda _, args: batches.append(len(args[0]))):
        start = time.perf_counter()
        latent, _ = methods.generate(
            job.method, model, clip, job.prompt, latent=empty, seed=job.seed, **sampling
        )
        pixels = host.call("VAEDecode", samples=latent, vae=vae)[0][0].cpu()
        seconds = time.perf_counter() - start
    picture = Image.fromarray((255 * pixels).byte().numpy())
    return picture, {"unet_calls": len(batches), "unet_samples": sum(batches), "seconds": seconds}


def draw_missing(
    rows: Sequence[Sequence[Job]], models: Models, recipe: Recipe, minutes: float = math.inf
) -> list[Job]:
    """Finish the rows that an earlier run has not, and start none after `minutes`. A row is one
    prompt and seed, by every method. -> the jobs of the finished rows."""
    missing = [jobs for row in rows if (jobs := [job for job in row if not job.finished()])]
    for job in {job.method: job for row in missing for job in row}.values():  # to warm up
        draw(job, models, dataclasses.replace(recipe, steps=min(recipe.steps, WARM_UP_STEPS)))
    deadline = time.monotonic() + 60 * minutes
    for row in tqdm(missing, "Drawing", total=len(rows), initial=len(rows) - len(missing)):
        for job in row:
            job.finish(*draw(job, models, recipe))
        if time.monotonic() > deadline:
            break
    return [job for row in rows if all(job.finished() for job in row) for job in row]

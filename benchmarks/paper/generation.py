"""Make each method's pictures through the real nodes, and measure what they cost."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from PIL import Image
from tqdm import tqdm

from benchmarks import methods
from dev import host

from .store import Job

WARM_UP_STEPS = 4


@dataclass(frozen=True)
class Recipe:
    """What every method's pictures share."""

    width: int
    height: int
    steps: int
    cfg: float
    sampler_name: str
    scheduler: str
    negative: str


def draw(job: Job, models: Sequence[Any], recipe: Recipe) -> tuple[Image.Image, dict[str, float]]:
    """A picture and its costs, from the prompt's text to the decoded pixels."""
    model, clip, vae = models
    sampling = dataclasses.asdict(recipe)
    size = {name: sampling.pop(name) for name in ("width", "height")}
    (empty,) = host.call("EmptyLatentImage", **size)
    batches: list[int] = []
    # Every pass starts by embedding its timestep, also one that stops early.
    first_layer = model.model.diffusion_model.time_embed
    with first_layer.register_forward_pre_hook(lambda _, args: batches.append(len(args[0]))):
        start = time.perf_counter()
        latent, _ = methods.generate(
            job.method, model, clip, job.prompt, latent=empty, seed=job.seed, **sampling
        )
        pixels = host.call("VAEDecode", samples=latent, vae=vae)[0][0].cpu()
        seconds = time.perf_counter() - start
    picture = Image.fromarray((255 * pixels).byte().numpy())
    return picture, {"unet_calls": len(batches), "unet_samples": sum(batches), "seconds": seconds}


def draw_missing(jobs: Sequence[Job], models: Sequence[Any], recipe: Recipe) -> None:
    """Finish the jobs that an earlier run has not. A short untimed run warms each method up."""
    missing = [job for job in jobs if not job.finished()]
    for job in {job.method: job for job in missing}.values():
        draw(job, models, dataclasses.replace(recipe, steps=min(recipe.steps, WARM_UP_STEPS)))
    for job in tqdm(missing, "Drawing", total=len(jobs), initial=len(jobs) - len(missing)):
        job.finish(*draw(job, models, recipe))

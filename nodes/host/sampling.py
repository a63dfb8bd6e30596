"""FRAP's two stages, each built on the stock KSampler."""

from __future__ import annotations

from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from ...frap_core.settings import Settings
from ...frap_core.trace import Trace
from .candidates import FRESH_NOISE, Selector
from .families import require_supported
from .page.notes import Notes
from .patch import patch_of, patched, with_wrappers
from .text import conditioning

stock = import_module("nodes")  # ComfyUI's nodes.py, which shares its name with our folder

Latent = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """KSampler's ten inputs."""

    model: Any
    seed: int
    steps: int
    cfg: float
    sampler_name: str
    scheduler: str
    positive: list[Any]
    negative: list[Any]
    latent_image: Latent
    denoise: float

    def run(self) -> Latent:
        return stock.KSampler().sample(**vars(self))[0]


def select(job: Job, settings: Settings, candidates: int) -> tuple[Latent, Trace]:
    """The latent, with `batch_index` naming each image's best noise where a choice was made."""
    require_supported(job.model)
    conditioning.require_parsed(job.positive)
    images = list(job.latent_image.get("batch_index", range(len(job.latent_image["samples"]))))
    mark = next(
        extras[conditioning.KEY] for _, extras in job.positive if conditioning.KEY in extras
    )
    trace = Trace(len(images), mark.layout)
    if candidates == 1:
        return job.latent_image, trace
    if FRESH_NOISE.search(job.sampler_name) and not settings.selection_with_fresh_noise:
        note = (
            f"The choice of noise was skipped: {job.sampler_name} adds fresh noise at each step, "
            f"which drowns the starting noise. For FRAP's full effect, use euler or dpmpp_2m."
        )
        return job.latent_image, replace(trace, notes=Notes([note]).texts)
    selector = Selector(settings, candidates, job.sampler_name, images, trace)
    replace(job, model=with_wrappers(job.model, selector)).run()
    if selector.indices is None:
        return job.latent_image, selector.trace
    return {**job.latent_image, "batch_index": selector.indices}, selector.trace


def generate(
    job: Job, settings: Settings, strength: float, candidates: int
) -> tuple[Latent, Trace]:
    """`select`, then the stock KSampler on a patched model."""
    latent, trace = select(job, settings, candidates)
    model = patched(job.model, settings=settings, strength=strength)
    latent = replace(job, model=model, latent_image=latent).run()
    if (patch := patch_of(model)) and patch.traces:  # at denoise 0 the host samples nothing
        _, run = patch.traces.pop()
        notes = tuple(dict.fromkeys(trace.notes + run.notes))
        trace = replace(trace, histories=run.histories, notes=notes)
    return latent, trace

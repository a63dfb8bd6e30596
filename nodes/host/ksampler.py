"""FRAP's own samplers, which are the stock KSampler on a patched model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from comfy.model_patcher import ModelPatcher

from ...frap_core.errors import FrapError
from ...frap_core.selection import handed_over
from ...frap_core.trace import Trace
from .patch import patch_of, patched, request_of, steered
from .request import Request
from .text.conditioning import require_parsed

stock = import_module("nodes")  # ComfyUI's nodes.py, which shares its name with our folder

Latent = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """KSampler's ten inputs."""

    model: ModelPatcher
    seed: int
    steps: int
    cfg: float
    sampler_name: str
    scheduler: str
    positive: list[Any]
    negative: list[Any]
    latent_image: Latent
    denoise: float

    def run(self, model: ModelPatcher) -> tuple[Latent, Trace]:
        """On a freshly patched model."""
        require_parsed(self.positive)
        (latent,) = stock.KSampler().sample(**vars(self) | {"model": model})
        patch = patch_of(model)
        return latent, (patch and patch.traces.last()) or Trace(len(latent["samples"]))  # denoise 0


def generate(job: Job, request: Request) -> tuple[Latent, Trace]:
    return job.run(steered(job.model, request))


def select(job: Job, request: Request) -> tuple[Latent, Trace]:
    """The latent, with `batch_index` naming each image's best noise where a choice was made.
    Candidates get places only if the model has FRAP's patch, and so will give them in the run."""
    latent, earlier = job.latent_image, request_of(job.model)
    images = tuple(latent.get("batch_index", range(len(latent["samples"]))))
    strength = earlier.strength if earlier.settings else 0.0
    request = replace(request, strength=strength, noise_indices=images)
    _, trace = job.run(patched(job.model, request))
    if trace.choice:
        latent = {**latent, "batch_index": handed_over(images, trace.choice.chosen.tolist())}
    return latent, trace


def trace_of(model: ModelPatcher, latent: Latent) -> Trace:
    """The trace of the run in which this model made this latent."""
    if not (patch := patch_of(model)):
        raise FrapError(
            "This model has no FRAP patch. Connect the model that goes into the sampler, from "
            "FRAP, FRAP Apply or FRAP Divide & Bind. After FRAP KSampler, use its own trace "
            "output."
        )
    return patch.traces.find(latent["samples"])

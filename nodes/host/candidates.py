"""Choosing each image's starting noise, inside a stock sampling run that ends once it is chosen."""

from __future__ import annotations

import re
from typing import Any

import comfy.sample
import comfy.samplers
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from ...frap_core.selection import affordable, noise_indices, winners
from ...frap_core.settings import Settings
from ...frap_core.trace import Choice, Trace
from . import memory
from .page.notes import send_live
from .passes import without_accelerators
from .stage import Stage
from .trial import Trial

NOISELESS = re.compile(
    r"(euler|dpmpp_2m|res_multistep|gradient_estimation)(_cfg_pp)?"
    r"|heun|heunpp2|exp_heun_2_x0|dpm_2|lms|dpm_fast|ipndm(_v)?|deis|ddim|uni_pc(_bh2)?"
)
"""Samplers that add no noise and treat each row of a batch by itself."""
FRESH_NOISE = re.compile(r"ancestral|sde|ddpm|lcm|seeds_|sa_solver")
"""Samplers that are known to add noise. One from another pack may match neither pattern."""
PER_IMAGE_INPUTS = ("control", "mask", "concat_latent_image", "gligen")
PREVIEW_SIDE = 64
LATEST_START = 0.5
"""A run that starts later in the schedule, as a hires fix does, has its layout already."""


class Selector:
    """A `SAMPLER_SAMPLE` wrapper that leaves its result in `trace` and `indices`."""

    def __init__(
        self, settings: Settings, candidates: int, sampler: str, images: list[int], trace: Trace
    ) -> None:
        self.settings, self.sampler = settings, sampler
        self.images, self.candidates = images, candidates
        self.trace = trace
        self.indices: list[int] | None = None

    def __call__(
        self,
        executor: Any,
        guider: Any,
        sigmas: Tensor,
        extra_args: dict[str, Any],
        callback: Any,
        noise: Tensor,
        latent: Tensor,
        mask: Tensor | None,
        *rest: Any,
    ) -> Tensor:
        stage = Stage(guider, sigmas, noise)
        choice = None
        until = min(self.settings.selection_until, LATEST_START)
        if stage.has_window(until, "The choice of noise"):
            guider.model_options = without_accelerators(guider.model_options)
            options = without_accelerators(extra_args["model_options"])
            trial = Trial(stage, self.settings, executor, guider, sigmas, latent, mask)
            with memory.advice_when_full("Lower candidates, the batch size or the picture's size."):
                choice = self._choose(trial, {**extra_args, "model_options": options}, callback)
        self.trace = Trace(stage.images, stage.layout, choice=choice, notes=stage.notes.texts)
        return latent

    def _choose(self, trial: Trial, extra_args: dict[str, Any], callback: Any) -> Choice | None:
        latent, stage = trial.latent, trial.stage
        more = affordable(self.settings.selection_budget, stage.schedule.steps, trial.steps)
        table = noise_indices(self.images, max(self.candidates, more))
        indices = [index for row in table for index in row]
        denoised_at_once, judged_at_once = self._at_once(trial)
        noises = comfy.sample.prepare_noise(latent, extra_args["seed"], indices)
        batches = noises.split(len(latent) * denoised_at_once)
        previews: list[Tensor] = []

        def progress(step: int, denoised: Tensor, x: Tensor) -> None:
            if callback:
                each = trial.steps + 1
                callback(len(previews) * each + step, denoised, x, len(batches) * each)

        for number, noise in enumerate(batches, start=1):
            wait = number % judged_at_once != 0 and number < len(batches)
            denoised = trial.run(noise.to(stage.device), extra_args, progress, wait)
            previews.append(_preview(denoised, stage.model.latent_format))
            if not (wait or trial.losses):
                stage.notes.add(
                    "The choice of noise was skipped: no parsed prompt was active at the noise "
                    "level where candidates are judged. Widen the prompt's timestep range."
                )
                return None
        scores, views = (
            torch.cat(parts).unflatten(0, (len(table), -1)).transpose(0, 1).contiguous().cpu()
            for parts in (trial.losses, previews)
        )
        chosen = winners(scores).int()
        self.indices = [table[k][image] for image, k in enumerate(chosen)]
        send_live(lambda: {"kind": "choice", "of": len(table), "chosen": chosen.tolist()})
        return Choice(scores.numpy(), chosen.numpy(), views.numpy())

    def _at_once(self, trial: Trial) -> tuple[int, int]:
        """How many candidates make a batch, and how many batches are judged in one pass.

        Free memory must never change the winner, so candidates meet only where a row's place
        cannot matter: no added noise, and nothing that is given image by image.
        """
        options = trial.guider.model_options
        entries = [entry for entries in trial.guider.conds.values() for entry in entries or ()]
        place_matters = (
            not (self.settings.selection_steps or NOISELESS.fullmatch(self.sampler))
            or trial.mask is not None
            or any(name in entry for entry in entries for name in PER_IMAGE_INPUTS)
            or any(options["transformer_options"].get(n) for n in ("patches", "patches_replace"))
        )
        room = 0 if place_matters else memory.batches_that_fit(trial.guider, trial.latent.shape)
        if self.settings.selection_batched:
            return max(1, room), 1
        # Judging needs the positive prompt alone, so two fit where guidance ran one.
        return 1, 2 if room and trial.guider.cfg != 1 else 1


def _preview(denoised: Tensor, latent_format: Any) -> Tensor:
    """The host's linear guess at a latent's colours. -> (image, h, w, 3) bytes."""
    shrink = min(1.0, PREVIEW_SIDE / max(denoised.shape[2:]))
    size = [max(1, round(side * shrink)) for side in denoised.shape[2:]]
    small = interpolate(denoised, size, mode="bilinear").movedim(1, -1)
    colours = small @ small.new_tensor(latent_format.latent_rgb_factors)
    colours += small.new_tensor(latent_format.latent_rgb_factors_bias or 0.0)
    return ((colours.nan_to_num() + 1) * 127.5).clamp(0, 255).to(torch.uint8)

"""Choosing each image's starting noise, inside a stock sampling run that ends once it is chosen."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

import comfy.sample
import comfy.samplers
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from ...frap_core.attention import mean_attention
from ...frap_core.objective import Objective
from ...frap_core.selection import affordable, noise_indices, winners
from ...frap_core.settings import Settings
from ...frap_core.trace import Choice, Trace
from . import memory
from .notes import send_live
from .passes import Call, Sight, Watch, without_accelerators
from .stage import Stage, intercepted

NOISELESS = re.compile(
    r"(euler|dpmpp_2m|res_multistep|gradient_estimation)(_cfg_pp)?"
    r"|heun|heunpp2|exp_heun_2_x0|dpm_2|lms|dpm_fast|ipndm(_v)?|deis|ddim|uni_pc(_bh2)?"
)
"""Samplers that add no noise and treat each row of a batch by itself."""
FRESH_NOISE = re.compile(r"ancestral|sde|ddpm|lcm|seeds_|sa_solver")
"""Samplers that are known to add noise. One from another pack may match neither pattern."""
PER_IMAGE_INPUTS = ("control", "mask", "concat_latent_image", "gligen")
PREVIEW_SIDE = 64


class _Judged(BaseException):
    """Ends a candidate's run."""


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
        if stage.has_window(self.settings.selection_until, "The choice of noise"):
            guider.model_options = without_accelerators(guider.model_options)
            options = without_accelerators(extra_args["model_options"])
            trial = _Trial(stage, self.settings, executor, guider, sigmas, latent, mask)
            with memory.advice_when_full("Lower candidates, the batch size or the picture's size."):
                choice = self._choose(trial, {**extra_args, "model_options": options}, callback)
        self.trace = Trace(stage.images, stage.layout, choice=choice, notes=stage.notes.texts)
        return latent

    def _choose(self, trial: _Trial, extra_args: dict[str, Any], callback: Any) -> Choice | None:
        latent, stage = trial.latent, trial.stage
        more = affordable(self.settings.selection_budget, stage.schedule.steps, trial.steps)
        table = noise_indices(self.images, max(self.candidates, more))
        indices = [index for row in table for index in row]
        noises = comfy.sample.prepare_noise(latent, extra_args["seed"], indices)
        batches = noises.split(len(latent) * self._at_once(trial))
        losses, previews = [], []
        for number, noise in enumerate(batches):
            judged = trial.run(noise.to(stage.device), extra_args, callback, number, len(batches))
            if not judged:
                stage.notes.add(
                    "The choice of noise was skipped: no parsed prompt was active at the noise "
                    "level where candidates are judged. Widen the prompt's timestep range."
                )
                return None
            losses.append(judged[0])
            previews.append(_preview(judged[1], stage.model.latent_format))
        scores, views = (
            torch.cat(parts).unflatten(0, (len(table), -1)).transpose(0, 1).contiguous().cpu()
            for parts in (losses, previews)
        )
        chosen = winners(scores).int()
        self.indices = [table[k][image] for image, k in enumerate(chosen)]
        send_live(lambda: {"kind": "choice", "of": len(table), "chosen": chosen.tolist()})
        return Choice(scores.numpy(), chosen.numpy(), views.numpy())

    def _at_once(self, trial: _Trial) -> int:
        """Free memory must never change the winner, so candidates share a batch only where a row's
        place in it cannot matter: no added noise, and nothing that is given image by image."""
        options = trial.guider.model_options
        entries = [entry for entries in trial.guider.conds.values() for entry in entries or ()]
        place_matters = (
            not (self.settings.selection_steps or NOISELESS.fullmatch(self.sampler))
            or trial.mask is not None
            or any(name in entry for entry in entries for name in PER_IMAGE_INPUTS)
            or any(options["transformer_options"].get(n) for n in ("patches", "patches_replace"))
        )
        if place_matters or not self.settings.selection_batched:
            return 1
        return memory.batches_that_fit(trial.guider, trial.latent.shape)


class _Trial:
    """Takes noises, with the plain prompt, to the step in which they are judged."""

    def __init__(
        self,
        stage: Stage,
        settings: Settings,
        sampler: Any,
        guider: Any,
        sigmas: Tensor,
        latent: Tensor,
        mask: Tensor | None,
    ) -> None:
        self.stage, self.guider, self.latent, self.mask = stage, guider, latent, mask
        self._objectives = {region: Objective(region.words, settings) for region in stage.regions}
        if settings.selection_steps:
            self._sampler = comfy.samplers.sampler_object("euler").sample
            self._sigmas = _coarse_sigmas(stage, settings, sigmas)
            self.steps = settings.selection_steps
        else:
            self._sampler, self._sigmas = sampler, sigmas
            self.steps = stage.schedule.window(settings.selection_until) - 1
        self._schedule = type(stage.schedule)(self._sigmas.tolist(), stage.schedule.sigma_at)

    def run(
        self, noise: Tensor, extra_args: dict[str, Any], callback: Any, number: int, of: int
    ) -> tuple[Tensor, Tensor] | None:
        """Each noise's loss and last denoised latent, in the nth of several runs."""
        latent = self.latent.repeat(len(noise) // len(self.latent), 1, 1, 1)
        denoised = latent
        losses: list[Tensor] = []

        def see(sight: Sight) -> None:
            attention = mean_attention(list(sight.layers.values()))
            losses.append(self._objectives[sight.region](attention).loss)

        def denoise(call: Call) -> list[Tensor]:
            if self._schedule.step(float(call.sigma[0])) < self.steps:
                return call.run()
            call.probe(Watch(self.stage.regions, self.stage.family.map_blocks, see))
            raise _Judged

        def progress(step: int, x0: Tensor, x: Tensor, steps: int) -> None:
            nonlocal denoised
            denoised = x0
            if callback:
                done = number * (self.steps + 1) + min(step, self.steps)
                callback(done, x0, x, of * (self.steps + 1))

        with suppress(_Judged):
            arguments = intercepted(extra_args, denoise), progress, noise, latent, self.mask, True
            self._sampler(self.guider, self._sigmas, *arguments)
        progress(self.steps, denoised, denoised, 0)
        return (torch.stack(losses).mean(dim=0), denoised) if losses else None


def _coarse_sigmas(stage: Stage, settings: Settings, sigmas: Tensor) -> Tensor:
    """Evenly spaced timesteps from the run's start to the judged level, then 0."""
    sampling = stage.model.model_sampling
    edge = sigmas.new_tensor([stage.schedule.sigma_at(settings.selection_until)])
    start, end = sampling.timestep(torch.cat([sigmas[:1], edge])).tolist()
    between = sampling.sigma(torch.linspace(start, end, settings.selection_steps + 1)[1:-1])
    between = between.to(sigmas).clamp(edge, sigmas[:1])
    return torch.cat([sigmas[:1], between, edge, torch.zeros_like(edge)])


def _preview(denoised: Tensor, latent_format: Any) -> Tensor:
    """The host's linear guess at a latent's colours. -> (image, h, w, 3) bytes."""
    shrink = min(1.0, PREVIEW_SIDE / max(denoised.shape[2:]))
    size = [max(1, round(side * shrink)) for side in denoised.shape[2:]]
    small = interpolate(denoised, size, mode="bilinear").movedim(1, -1)
    colours = small @ small.new_tensor(latent_format.latent_rgb_factors)
    colours += small.new_tensor(latent_format.latent_rgb_factors_bias or 0.0)
    return ((colours.nan_to_num() + 1) * 127.5).clamp(0, 255).to(torch.uint8)

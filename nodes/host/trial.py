"""Taking candidate noises, with the plain prompt, to the step in which they are judged."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import comfy.samplers
import torch
from torch import Tensor

from ...frap_core.attention import mean_attention
from ...frap_core.objective import Objective
from ...frap_core.settings import Settings
from .passes import Call, Sight, Watch
from .stage import Stage, intercepted


class _Arrived(BaseException):
    """Ends a candidate's run."""


class Trial:
    """`sampler` is the run's own, which coarse Euler steps replace if the settings ask for them."""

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
        self._schedule = replace(stage.schedule, sigmas=self._sigmas.tolist())
        self._waiting: list[Tensor] = []
        self.losses: list[Tensor] = []
        """Of the noises judged so far, in their order. Empty if no parsed prompt was active."""

    def run(
        self,
        noise: Tensor,
        extra_args: dict[str, Any],
        progress: Callable[[int, Tensor, Tensor], None],
        wait: bool,
    ) -> Tensor:
        """The noises' last denoised latents. With `wait`, they are judged with the next run's."""
        latent = self.latent.repeat(len(noise) // len(self.latent), 1, 1, 1)
        denoised = latent

        def denoise(call: Call) -> list[Tensor]:
            if self._schedule.step(float(call.sigma[0])) < self.steps:
                return call.run()
            self._waiting.append(call.x)
            if not wait:
                self._judge(call)
            raise _Arrived

        def callback(step: int, x0: Tensor, x: Tensor, steps: int) -> None:
            nonlocal denoised
            denoised = x0
            progress(min(step, self.steps), x0, x)

        with suppress(_Arrived):
            arguments = intercepted(extra_args, denoise), callback, noise, latent, self.mask, True
            self._sampler(self.guider, self._sigmas, *arguments)
        progress(self.steps, denoised, denoised)
        return denoised

    def _judge(self, call: Call) -> None:
        by_region = []

        def see(sight: Sight) -> None:
            attention = mean_attention([*sight.layers.values()], chunks=sight.region.words.chunks)
            by_region.append(self._objectives[sight.region](attention).loss)

        call = replace(
            call, x=torch.cat(self._waiting), sigma=call.sigma.repeat(len(self._waiting))
        )
        self._waiting = []
        call.probe(Watch(self.stage.regions, self.stage.family.map_blocks, see))
        if by_region:
            self.losses.append(torch.stack(by_region).mean(dim=0))


def _coarse_sigmas(stage: Stage, settings: Settings, sigmas: Tensor) -> Tensor:
    """Evenly spaced timesteps from the run's start to the judged level, then 0."""
    sampling = stage.model.model_sampling
    edge = sigmas.new_tensor([stage.schedule.sigma_at(settings.selection_until)])
    start, end = sampling.timestep(torch.cat([sigmas[:1], edge])).tolist()
    between = sampling.sigma(torch.linspace(start, end, settings.selection_steps + 1)[1:-1])
    between = between.to(sigmas).clamp(edge, sigmas[:1])
    return torch.cat([sigmas[:1], between, edge, torch.zeros_like(edge)])

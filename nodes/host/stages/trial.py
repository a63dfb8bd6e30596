"""Taking candidate noises to the step in which they are judged."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import comfy.samplers
import torch
from torch import Tensor

from ....frap_core.attention import mean_attention
from ....frap_core.objective import Objective
from ....frap_core.placing import Places
from ....frap_core.settings import Settings
from ..families.attention import CapturedAttention
from ..sampling.accelerators import step_caches_held, without_accelerators
from ..sampling.calls import ModelCall, SamplerCall
from ..sampling.context import RunContext
from ..sampling.prompts import ParsedPrompt
from ..sampling.watch import Watch
from .place import Place
from .previews import preview
from .stage import around_model


class Outcome(NamedTuple):
    """One row for each noise."""

    loss: Tensor
    preview: Tensor
    places: dict[ParsedPrompt, Tensor]


class _Judged(BaseException):
    """Ends a candidate's run."""


class Trial:
    """Candidates take coarse Euler steps, or the sampler's own if the settings ask for those. They
    get the `places` that the run will give, and the plain prompt's embedding."""

    def __init__(
        self,
        context: RunContext,
        settings: Settings,
        call: SamplerCall,
        places: dict[ParsedPrompt, Places],
    ) -> None:
        self._context, self._settings, self._places = context, settings, places
        call = replace(call, quiet=True).with_options(without_accelerators(call.options))
        if settings.selection_steps:
            self.steps = settings.selection_steps
            sigmas = context.schedule.coarse(settings.selection_until, self.steps)
            call = call.with_sampler(comfy.samplers.sampler_object("euler"), wrapped=False)
            call = replace(call, sigmas=call.sigmas.new_tensor(sigmas))
        else:
            self.steps = context.schedule.window(settings.selection_until) - 1
        self._call = call
        self._schedule = replace(context.schedule, sigmas=call.sigmas.tolist())

    def run(self, noise: Tensor, progress: Callable[[Tensor, Tensor], None]) -> Outcome | None:
        """None if no parsed prompt was read in the step that is judged."""
        latent = torch.cat([self._call.latent] * (len(noise) // len(self._call.latent)))
        denoised, losses = latent, {}
        place = Place(self._schedule, self._settings, self._places) if self._places else None

        def see(prompt: ParsedPrompt, captured: CapturedAttention) -> None:
            if place:
                losses[prompt] = place.measure(prompt, captured.stacked_maps()).loss
            else:
                attention = mean_attention(captured.layers, chunks=prompt.words.chunks)
                losses[prompt] = Objective(prompt.words, self._settings)(attention).loss

        def last(call: ModelCall) -> list[Tensor]:
            if self._schedule.step(float(call.sigma[0])) < self.steps:
                return call.run()
            call.probe(Watch(self._context.prompts, "maps" if place else "layers", see))
            raise _Judged

        def callback(step: int, x0: Tensor, x: Tensor, steps: int) -> None:
            nonlocal denoised
            denoised = x0
            progress(x0, x)

        call = replace(self._call, noise=noise, latent=latent, callback=callback)
        with suppress(_Judged), step_caches_held(call.guider, lambda sigma: True):
            call.intercepted(self._context, around_model([place] if place else [], last)).run()
        progress(denoised, denoised)
        if not losses:
            return None
        votes = torch.stack([prompt.strength * loss for prompt, loss in losses.items()])
        found = {p: own for p, own in place.found.items() if own is not None} if place else {}
        loss = votes.sum(dim=0) / sum(prompt.strength for prompt in losses)
        return Outcome(loss, preview(denoised, self._context.model.latent_format), found)

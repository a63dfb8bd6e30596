"""Choosing each image's starting noise."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ....frap_core.selection import Candidates, picked, winners
from ....frap_core.settings import Settings
from ....frap_core.trace import Choice
from ..sampling import memory
from ..sampling.calls import SamplerCall
from ..sampling.context import RunContext
from .stage import Sample, Stage
from .trial import Outcome, Trial

ROW_BY_ROW = re.compile(
    r"sample_((euler|dpmpp_2m|res_multistep|gradient_estimation)(_cfg_pp)?"
    r"|heun|heunpp2|exp_heun_2_x0|dpm_2|lms|ipndm(_v)?|deis|unipc(_bh2)?)|dpm_fast_function"
)
"""The host's samplers that add no noise and treat each row of a batch by itself."""
PER_IMAGE_INPUTS = ("control", "mask", "concat_latent_image", "gligen", "reference_latents")


class Rehearse(Stage):
    """Takes the run's noise through one `trial`, only to learn where its objects settle. The run
    then has their places from its first step, as it has after a search."""

    def __init__(self, context: RunContext, trial: Trial) -> None:
        self._context, self._trial = context, trial

    def sample(self, call: SamplerCall, proceed: Sample) -> Tensor:
        progress = _Progress(call, before=self._trial.steps + 1)
        if outcome := self._trial.run(call.noise, progress.of_trial):
            self._context.first_places = outcome.places
        return proceed(replace(call, callback=progress.of_sampler))


class Pick(Stage):
    """Draws the candidates that the user named, with no search."""

    def __init__(self, context: RunContext, candidates: Candidates, pick: tuple[int, ...]) -> None:
        self._context, self._candidates = context, candidates
        chosen, images = np.array(picked(pick, context.images), np.int32), context.images
        losses, previews = (
            np.zeros((images, 0), np.float32),
            np.zeros((images, 0, 1, 1, 3), np.uint8),
        )
        self.choice = Choice(losses, chosen, previews)

    def sample(self, call: SamplerCall, proceed: Sample) -> Tensor:
        self._context.panel.show_choice(self.choice)
        return proceed(replace(call, noise=self._candidates.draw(self.choice.chosen.tolist())))


class Choose(Stage):
    """Tries `count` candidates for each image, then samples from the best."""

    def __init__(
        self,
        context: RunContext,
        settings: Settings,
        trial: Trial,
        candidates: Candidates,
        count: int,
    ) -> None:
        self._context, self._settings, self._trial = context, settings, trial
        self._candidates, self._count = candidates, count
        self.choice: Choice | None = None

    def sample(self, call: SamplerCall, proceed: Sample) -> Tensor:
        context, outcomes = self._context, []
        batches = torch.arange(self._count).split(self._at_once(call))
        progress = _Progress(call, before=len(batches) * (self._trial.steps + 1))
        call = replace(call, callback=progress.of_sampler)
        for batch in batches:
            noise = torch.cat([self._candidates.draw([k] * context.images) for k in batch.tolist()])
            if not (outcome := self._trial.run(noise, progress.of_trial)):
                context.panel.add_note(
                    "The choice of noise was skipped: no parsed prompt was read at the noise level "
                    "where candidates are judged. Widen the prompt's timestep range, or bypass a "
                    "patch that skips or hides the attention layers."
                )
                return proceed(call)
            outcomes.append(outcome)
        return proceed(replace(call, noise=self._candidates.draw(self._decide(outcomes))))

    def _decide(self, outcomes: list[Outcome]) -> list[int]:
        def by_image(parts: Iterable[Tensor]) -> Tensor:
            return torch.cat([*parts]).unflatten(0, (self._count, -1)).transpose(0, 1).contiguous()

        losses = self._candidates.pooled(by_image(o.loss for o in outcomes).cpu())
        chosen, previews = (
            winners(losses).int().numpy(),
            by_image(o.preview for o in outcomes).cpu(),
        )
        self.choice = Choice(losses.numpy(), chosen, previews.numpy())
        self._context.panel.show_choice(self.choice)
        for prompt in outcomes[0].places:
            places = by_image(o.places[prompt] for o in outcomes)
            best = [own[k] for own, k in zip(places, chosen.tolist(), strict=True)]
            self._context.first_places[prompt] = torch.stack(best)
        return chosen.tolist()

    def _at_once(self, call: SamplerCall) -> int:
        """Free memory must never change the winner, so candidates share a batch only where a row's
        place cannot matter: no added noise, and nothing that is given image by image."""
        function = getattr(getattr(call.sampler, "sampler_function", None), "__name__", "")
        entries = [entry for entries in call.guider.conds.values() for entry in entries or ()]
        options = call.options["transformer_options"]
        place_matters = (
            not (self._settings.selection_steps or ROW_BY_ROW.fullmatch(function))
            or (not self._settings.selection_steps and call.sampler.extra_options)
            or call.mask is not None
            or any(name in entry for entry in entries for name in PER_IMAGE_INPUTS)
            or any(options.get(name) for name in ("patches", "patches_replace"))
        )
        if place_matters or not self._settings.selection_batched:
            return 1
        return max(1, memory.batches_that_fit(call.guider, call.latent.shape))


class _Progress:
    """Spreads the trials and the run over the sampler's own steps, so that one bar runs once."""

    def __init__(self, call: SamplerCall, before: int) -> None:
        self._callback, self._images = call.callback, len(call.noise)
        self._steps, self._before, self._done = len(call.sigmas) - 1, before, 0

    def of_trial(self, denoised: Tensor, x: Tensor) -> None:
        self._done = min(self._done + 1, self._before)
        self._report(self._done, denoised[: self._images], x[: self._images], self._steps)

    def of_sampler(self, step: int, denoised: Tensor, x: Tensor, steps: int) -> None:
        self._report(self._before + step + 1, denoised, x, steps)

    def _report(self, done: int, denoised: Tensor, x: Tensor, steps: int) -> None:
        if self._callback:
            self._callback(max(0, done * steps // (self._before + steps) - 1), denoised, x, steps)

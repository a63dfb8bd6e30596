"""Adaptive prompt weighting through one sampling run."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ...frap_core.attention import mean_attention
from ...frap_core.objective import Measurement, Objective
from ...frap_core.recorder import Recorder
from ...frap_core.settings import Settings
from ...frap_core.weights import TokenWeights, keys_only_gradient
from .autograd import gradients
from .capture import keys_of
from .page.notes import send_step
from .passes import Call, Sight, Watch
from .regions import Region
from .stage import Stage


class Weighting:
    """A step's first model call measures the loss, and the update applies from the next step."""

    def __init__(self, stage: Stage, settings: Settings, strength: float) -> None:
        self._stage, self._settings = stage, settings
        self._window = stage.schedule.window(settings.weights_until)
        self._adapts = adapts(settings, strength)
        strength *= settings.weights_mode != "off"
        self._prompts = {
            region: _Prompt(stage, region, settings, strength, self._window)
            for region in stage.regions
        }
        self.recorders = [prompt.recorder for prompt in self._prompts.values()]

    def weighted(self, call: Call, step: int) -> Call:
        """The call, with each prompt at the weights of that step."""
        if step >= self._window:
            return call
        return call.with_texts({r: prompt.text(step) for r, prompt in self._prompts.items()})

    def run(self, call: Call, step: int) -> list[Tensor]:
        """Make a call that `weighted` has prepared."""
        if step >= self._window:
            return call.run()
        due = [region for region in call.regions if self._prompts[region].begin(step)]
        for _ in range(self._settings.weights_updates - 1 if due and self._adapts else 0):
            call.probe(self._watch(due, learn=True))
            for region in due:
                self._prompts[region].catch_up(step)
            call = self.weighted(call, step)
        # Nothing follows the window's last step, so its gradient could not change the picture.
        outputs = call.run(self._watch(due, learn=self._adapts and step + 1 < self._window))
        for region in due:
            self._prompts[region].record(step)
        return outputs

    def _watch(self, regions: list[Region], learn: bool) -> Watch:
        def see(sight: Sight) -> None:
            self._prompts[sight.region].see(sight, learn)

        exact = learn and self._settings.weights_gradient == "exact"
        return Watch(regions, self._stage.family.map_blocks, see, "text" if exact else None)


def adapts(settings: Settings, strength: float) -> bool:
    return settings.weights_mode == "adaptive" and strength != 0


class _Prompt:
    """One region's weights."""

    def __init__(
        self, stage: Stage, region: Region, settings: Settings, strength: float, window: int
    ) -> None:
        self._stage, self._region = stage, region
        self._objective = Objective(region.words, settings)
        self._weights = TokenWeights(
            region.layout,
            *region.embeddings(stage.images),
            settings,
            stage.schedule.steps,
            strength,
        )
        self.recorder = Recorder("frap", region.layout, window, stage.device)
        self._recent: dict[int, Tensor] = {}
        """The weights of the last steps: some samplers look two steps ahead, then come back."""
        self._begun: set[int] = set()
        self._directions: list[Tensor] = []

    def text(self, step: int) -> Tensor:
        if step not in self._recent:
            self._recent = dict(list(self._recent.items())[-3:]) | {step: self._weights.values}
        return self._weights.embed(self._recent[step])

    def catch_up(self, step: int) -> None:
        """Run the step with the updates made so far."""
        self._recent[step] = self._weights.values

    def begin(self, step: int) -> bool:
        """Whether this is the step's first call."""
        if step in self._begun:
            return False
        self._begun.add(step)
        self._measured: Measurement | None = None
        self._cosine: Tensor | None = None
        self._made = self._skipped = torch.zeros(self._stage.images, device=self._stage.device)
        return True

    def see(self, sight: Sight, learn: bool) -> None:
        stacks = list(sight.layers.values())
        if not learn:
            self._measured = self._objective(
                mean_attention(stacks, chunks=self._region.words.chunks)
            )
            return
        self._measured, gradient = keys_only_gradient(
            self._objective, stacks, self._key_directions(list(sight.layers))
        )
        if sight.tracked is not None:
            loss = self._objective(mean_attention(stacks, chunks=self._region.words.chunks)).loss
            exact = self._weights.pull_back(gradients.gradient(loss, sight.tracked))
            self._cosine, gradient = self._weights.cosine(exact, gradient), exact
        finite = self._weights.update(gradient)
        self._made, self._skipped = self._made + finite, self._skipped + ~finite

    @torch.inference_mode()
    def _key_directions(self, blocks: list[Any]) -> list[Tensor]:
        """Worked out once, unless hooks change the UNet's weights as the run goes."""
        if not self._directions or self._stage.model.current_patcher.current_hooks:
            direction = self._weights.direction[: len(self._region.prompt)]
            keys = keys_of(blocks, direction.to(self._stage.dtype))
            images = torch.arange(self._stage.images, device=direction.device) % len(direction)
            self._directions = [k if len(direction) == 1 else k[:, images] for k in keys]
        return self._directions

    def record(self, step: int) -> None:
        if self._measured:  # else the entry's timestep range leaves this step out
            sigma, weights = self._stage.schedule.sigmas[step], self._recent[step]
            row = self._measured, weights, self._made, self._skipped, self._cosine
            self.recorder.add(step, sigma, *row)
            send_step(self._stage.regions.index(self._region), self._region.layout, step, *row[:2])
            self._measured = None

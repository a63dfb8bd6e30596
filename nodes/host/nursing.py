"""Latent nursing through one sampling run.

No wrapper can hand a changed latent back to a sampler, so the moves add up in an offset E. With m
the noise mask, the model is called on x + m²·E, E is taken off what it returns, and m·E is added to
the result. The sampler then follows exactly the path of the latent x + m·E.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch
from comfy.utils import ProgressBar
from torch import Tensor

from ...frap_core.attention import mean_attention
from ...frap_core.nursing import Nursing, nurse, plans
from ...frap_core.nursing_losses import METHODS
from ...frap_core.objective import Measurement
from ...frap_core.recorder import Recorder
from . import gradients
from .notes import send_step
from .passes import Call, Sight, Watch
from .regions import Region
from .stage import Stage


class Nurse:
    def __init__(self, stage: Stage, nursing: Nursing, noise: Tensor, mask: Tensor | None) -> None:
        self._stage = stage
        self._plans = plans(nursing, stage.schedule)
        method = METHODS[nursing.method]
        self._methods = {
            region: method(region.words, nursing.binding)
            for region in stage.regions
            if region.layout.owners or not method.needs_modifiers
        }
        if not self._methods:
            stage.notes.add(
                f"{nursing.method} binds modifiers to objects, and this prompt has none, so it did "
                f"nothing. Describe an object, or choose another method."
            )
        self._recorders = {
            region: Recorder(nursing.method, region.layout, len(self._plans), stage.device)
            for region in self._methods
        }
        self.recorders = list(self._recorders.values())
        self._offset = torch.zeros_like(noise)
        self._mask = torch.ones((), device=noise.device) if mask is None else mask
        self._nursed: set[int] = set()

    def follow_mask(self, options: dict[str, Any]) -> None:
        """Keep up with a mask that changes through the run, as Differential Diffusion's does."""
        if reshape := options.get("denoise_mask_function"):

            def remember(*args: Any, **kwargs: Any) -> Tensor:
                self._mask = reshape(*args, **kwargs)
                return self._mask

            options["denoise_mask_function"] = remember

    def moved(self, call: Call, step: int) -> Call:
        """The call on the moved latent. A step's first call makes that step's moves."""
        regions = [region for region in call.regions if region in self._methods]
        if regions and step < len(self._plans) and step not in self._nursed:
            self._nursed.add(step)
            self._nurse(call, step, regions)
        return self._at(call, self._offset)

    def for_sampler(self, denoised: Tensor) -> Tensor:
        return denoised - self._offset

    def for_user(self, latent: Tensor) -> Tensor:
        return latent + self._mask * self._offset

    def _at(self, call: Call, offset: Tensor) -> Call:
        return replace(call, x=call.x + self._mask**2 * offset)

    def _nurse(self, call: Call, step: int, regions: list[Region]) -> None:
        plan = self._plans[step]
        first: dict[Region, Measurement] = {}
        progress = ProgressBar(plan.rounds + 1) if plan.rounds else None

        def probe(offset: Tensor) -> tuple[Tensor, Tensor]:
            total = torch.zeros_like(offset)
            least = offset.new_full((len(offset),), torch.inf)
            for region in regions:
                for measured, gradient in self._measure(self._at(call, offset), region, plan.phase):
                    first.setdefault(region, measured)
                    top, left = region.area[2:] if region.area else (0, 0)
                    height, width = gradient.shape[2:]
                    total[..., top : top + height, left : left + width] += gradient
                    least = least.minimum(self._methods[region].score(measured))
            if progress:
                progress.update(1)
            return total * (self._mask > 0), least

        variance = float(call.sigma[0]) ** 2 + self._stage.model.model_sampling.sigma_data**2
        self._offset, made, skipped = nurse(self._offset, probe, plan, variance)
        for region, measured in first.items():
            weights = self._offset.new_ones(len(made), region.prompt.shape[1])
            sigma = self._stage.schedule.sigmas[step]
            self._recorders[region].add(step, sigma, measured, weights, made, skipped)
            send_step(self._stage.regions.index(region), region.layout, step, measured, weights)

    def _measure(self, call: Call, region: Region, phase: int) -> list[tuple[Measurement, Tensor]]:
        """The region's loss and gradient, or nothing where its timestep range leaves it out."""
        method, family = self._methods[region], self._stage.family
        fine_blocks = family.fine_blocks if method.reads_fine_layers else []
        found = []

        def see(sight: Sight) -> None:
            assert sight.tracked is not None
            attention = mean_attention([sight.layers[block] for block in family.map_blocks])
            size = attention.shape[2], attention.shape[3]
            fine = [sight.layers[block] for block in fine_blocks]
            shrunk = mean_attention(fine, size, "nearest") if fine else None
            measured = method(attention, shrunk, phase)
            found.append((measured, gradients.gradient(measured.loss, sight.tracked)))

        call.probe(Watch([region], family.map_blocks + fine_blocks, see, "latent"))
        return found

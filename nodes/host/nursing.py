"""Latent nursing through one sampling run."""

from __future__ import annotations

from dataclasses import replace

import torch
from comfy.model_sampling import CONST
from comfy.utils import ProgressBar
from torch import Tensor

from ...frap_core.attention import mean_attention
from ...frap_core.errors import FrapError
from ...frap_core.nursing import Nursing, nurse, plans
from ...frap_core.nursing_losses import METHODS
from ...frap_core.objective import Measurement
from ...frap_core.recorder import Recorder
from .autograd import gradients
from .offset import Offset
from .page.notes import send_step
from .passes import Call, Sight, Watch
from .regions import Region
from .stage import Stage


class Nurse:
    def __init__(self, stage: Stage, nursing: Nursing, offset: Offset) -> None:
        if isinstance(stage.model.model_sampling, CONST):  # its samplers would rescale the offset
            raise FrapError(
                f"{nursing.method} needs a model that predicts noise or v, and this one is set to "
                f"flow sampling. Bypass FRAP Divide & Bind, or the Model Sampling node."
            )
        self._stage, self.offset = stage, offset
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
        self._nursed: set[int] = set()

    def moved(self, call: Call, step: int) -> Call:
        """The guider's first call of a step makes that step's moves, and goes on from there."""
        regions = [region for region in call.regions if region in self._methods]
        due = step < len(self._plans) and step not in self._nursed
        if not (regions and due and self.offset.latent is not None):
            return call
        self._nursed.add(step)
        total = self._nurse(call, step, regions)
        call = self._at(call, total)
        self.offset.move_to(total)
        return call

    def _at(self, call: Call, total: Tensor) -> Call:
        return replace(call, x=call.x + self.offset.shift(total))

    def _nurse(self, call: Call, step: int, regions: list[Region]) -> Tensor:
        """The offset after this step's moves."""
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
            return total * self.offset.mask, least

        variance = float(call.sigma[0]) ** 2 + self._stage.model.model_sampling.sigma_data**2
        offset, made, skipped = nurse(self.offset.total, probe, plan, variance)
        for region, measured in first.items():
            weights = offset.new_ones(len(made), region.prompt.shape[1])
            sigma = self._stage.schedule.sigmas[step]
            self._recorders[region].add(step, sigma, measured, weights, made, skipped)
            send_step(self._stage.regions.index(region), region.layout, step, measured, weights)
        return offset

    def _measure(self, call: Call, region: Region, phase: int) -> list[tuple[Measurement, Tensor]]:
        """The region's loss and gradient, or nothing where its timestep range leaves it out."""
        method, family = self._methods[region], self._stage.family
        fine_blocks = family.fine_blocks if method.reads_fine_layers else []
        found = []

        def see(sight: Sight) -> None:
            assert sight.tracked is not None
            coarse = [sight.layers[block] for block in family.map_blocks]
            attention = mean_attention(coarse, chunks=region.words.chunks)
            size = attention.shape[2], attention.shape[3]
            fine = [sight.layers[block] for block in fine_blocks]
            shrunk = (
                mean_attention(fine, size, "nearest", chunks=region.words.chunks) if fine else None
            )
            measured = method(attention, shrunk, phase)
            found.append((measured, gradients.gradient(measured.loss, sight.tracked)))

        call.probe(Watch([region], family.map_blocks + fine_blocks, see, "latent"))
        return found

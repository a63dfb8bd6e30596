"""Latent nursing through one sampling run. For UNets only."""

from __future__ import annotations

from dataclasses import replace

import torch
from comfy.model_sampling import CONST
from torch import Tensor

from ....frap_core.attention import mean_attention
from ....frap_core.errors import FrapError
from ....frap_core.nursing import Nursing, nurse, plans
from ....frap_core.nursing_losses import METHODS
from ....frap_core.objective import Measurement
from ....frap_core.recorder import Recorder
from ..autograd import gradients
from ..families.attention import CapturedAttention
from ..sampling.calls import ModelCall, SamplerCall
from ..sampling.context import RunContext
from ..sampling.prompts import ParsedPrompt
from ..sampling.watch import Watch
from .offset import Offset
from .stage import Denoise, Sample, Stage


class Nurse(Stage):
    def __init__(self, context: RunContext, nursing: Nursing, call: SamplerCall) -> None:
        if isinstance(context.model.model_sampling, CONST):  # its samplers would rescale the offset
            raise FrapError(
                f"{nursing.method} needs a model that predicts noise or v, and this one is set to "
                f"flow sampling. Bypass FRAP Divide & Bind, or the Model Sampling node."
            )
        self._context, self.until = context, nursing.until
        self.offset = Offset(call.guider, call.noise, call.mask)
        self._plans = plans(nursing, context.schedule)
        method = METHODS[nursing.method]
        self._methods = {
            prompt: method(prompt.words, nursing.binding)
            for prompt in context.prompts
            if prompt.layout.owners or not method.needs_modifiers
        }
        if not self._methods:
            context.panel.add_note(
                f"{nursing.method} binds modifiers to objects, and this prompt has none, so it did "
                f"nothing. Describe an object, or choose another method."
            )
        self._recorders = {
            prompt: Recorder(nursing.method, prompt.layout, len(self._plans), context.device)
            for prompt in self._methods
        }
        self.recorders = list(self._recorders.values())
        self._nursed: set[int] = set()

    def sample(self, call: SamplerCall, proceed: Sample) -> Tensor:
        return self.offset.sample(call, proceed)

    def denoise(self, call: ModelCall, proceed: Denoise) -> list[Tensor]:
        return proceed(self._moved(call, self._context.schedule.step(float(call.sigma[0]))))

    def _moved(self, call: ModelCall, step: int) -> ModelCall:
        """The guider's first call of a step makes that step's moves, and goes on from there."""
        prompts = [prompt for prompt in call.prompts if prompt in self._methods]
        due = step < len(self._plans) and step not in self._nursed
        if not (prompts and due and self.offset.latent is not None):
            return call
        self._nursed.add(step)
        total = self._nurse(call, step, prompts)
        call = self._at(call, total)
        self.offset.move_to(total)
        return call

    def _at(self, call: ModelCall, total: Tensor) -> ModelCall:
        return replace(call, x=call.x + self.offset.shift(total))

    def _nurse(self, call: ModelCall, step: int, prompts: list[ParsedPrompt]) -> Tensor:
        """The offset after this step's moves."""
        plan = self._plans[step]
        first: dict[ParsedPrompt, Measurement] = {}

        def probe(offset: Tensor) -> tuple[Tensor, Tensor]:
            total = torch.zeros_like(offset)
            least = offset.new_full((len(offset),), torch.inf)
            for prompt in prompts:
                for measured, gradient in self._measure(self._at(call, offset), prompt, plan.phase):
                    first.setdefault(prompt, measured)
                    top, left = prompt.area[2:] if prompt.area else (0, 0)
                    height, width = gradient.shape[2:]
                    total[..., top : top + height, left : left + width] += gradient
                    least = least.minimum(self._methods[prompt].score(measured))
            return total * self.offset.mask, least

        variance = float(call.sigma[0]) ** 2 + self._context.model.model_sampling.sigma_data**2
        offset, made, skipped = nurse(self.offset.total, probe, plan, variance)
        for prompt, measured in first.items():
            weights = offset.new_ones(len(made), prompt.text.shape[1])
            sigma = self._context.schedule.sigmas[step]
            self._recorders[prompt].add(step, sigma, measured, weights, made, skipped)
            number = self._context.prompts.index(prompt)
            self._context.panel.show_step(number, prompt.layout, step, measured.presence, weights)
        return offset

    def _measure(
        self, call: ModelCall, prompt: ParsedPrompt, phase: int
    ) -> list[tuple[Measurement, Tensor]]:
        """The prompt's loss and gradient, or nothing where its timestep range leaves it out."""
        method, chunks, found = self._methods[prompt], prompt.words.chunks, []

        def see(prompt: ParsedPrompt, captured: CapturedAttention) -> None:
            assert captured.tracked is not None
            attention, finer = mean_attention(captured.layers, chunks=chunks), captured.finer_layers
            size = attention.shape[2], attention.shape[3]
            shrunk = mean_attention(finer, size, "nearest", chunks=chunks) if finer else None
            measured = method(attention, shrunk, phase)
            found.append((measured, gradients.gradient(measured.loss, captured.tracked)))

        watch = Watch(
            [prompt], "all layers" if method.reads_fine_layers else "layers", see, "latent"
        )
        replace(call, biases={}).probe(watch)
        return found

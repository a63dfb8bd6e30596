"""The paper's algorithm 1 with nothing skipped, as the yardstick for time and memory.

Every pass runs both prompts through the whole UNet, and the gradient comes back through both.
"""

from __future__ import annotations

import copy
from contextlib import nullcontext
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from dev import host
from frap_core.attention import mean_attention
from frap_core.maps import WordMaps
from frap_core.objective import Objective
from frap_core.selection import Candidates
from frap_core.settings import PRESETS
from frap_core.weights import TokenWeights

PAPER = PRESETS["paper"]
CANDIDATES = 4


class AsWritten:
    """Euler sampling on a copy of a model's UNet that plain autograd can differentiate."""

    def __init__(self, model: Any, positive: list[Any], cfg: float) -> None:
        self._base, self._device, self._cfg = model.model, model.load_device, cfg
        self._dtype = self._base.get_dtype()
        unet = copy.deepcopy(self._base.diffusion_model).requires_grad_(False).to(self._device)
        self._unet = unet
        holder = copy.copy(self._base)
        holder._modules = {**holder._modules, "diffusion_model": unet}
        self._attention = host.pack("nodes.host.families.unet").UNetAttention(holder)
        mark = positive[0][1]["frap"]
        self._layout = mark.layout
        self._texts = [text.to(self._device, copy=True) for text in (mark.embedding, mark.empty)]
        self._objective = Objective(WordMaps(mark.layout, self._device), PAPER)

    def __call__(self, shape: tuple[int, ...], steps: int, seed: int) -> Tensor:
        from comfy import sample, samplers

        sigmas = samplers.calculate_sigmas(self._base.model_sampling, "normal", steps).tolist()
        images = shape[0]
        candidates = Candidates(sample.prepare_noise(torch.zeros(shape), seed))
        noise = torch.cat([candidates.draw([k] * images) for k in range(CANDIDATES)])
        noise = noise.to(self._device)
        x = starts = noise * (1 + sigmas[0] ** 2) ** 0.5
        for sigma, after in pairwise(sigmas[: self._window(sigmas, PAPER.selection_until) + 1]):
            x, loss = self._step(x, sigma, after, self._texts[0], measure=True)
        best = loss.view(CANDIDATES, images).argmin(dim=0)
        x = starts.unflatten(0, (CANDIDATES, images))[best, torch.arange(images)]

        prompt, empty = (text.expand(images, -1, -1) for text in self._texts)
        weights = TokenWeights(self._layout, prompt, empty, PAPER, steps)
        for step, (sigma, after) in enumerate(pairwise(sigmas)):
            adapts = step < self._window(sigmas, PAPER.weights_until)
            values = weights.values.requires_grad_()
            x, loss = self._step(
                x, sigma, after, weights.embed(values) if adapts else prompt, adapts
            )
            if adapts:
                weights.update(*torch.autograd.grad(loss.sum(), values))
        return self._base.process_latent_out(x)

    def _window(self, sigmas: list[float], until: float) -> int:
        return sum(sigma > self._base.model_sampling.percent_to_sigma(until) for sigma in sigmas)

    def _step(
        self, x: Tensor, sigma: float, after: float, prompt: Tensor, measure: bool
    ) -> tuple[Tensor, Any]:
        """The next latent, and each image's loss if it is measured."""
        images, scaled = len(x), x / (1 + sigma**2) ** 0.5
        text = torch.cat([t.expand(images, -1, -1) for t in (prompt, self._texts[1])])
        timesteps = self._base.model_sampling.timestep(x.new_full((2 * images,), sigma)).float()
        size = self._base.adm_channels  # SDXL's size and crop vector, which costs the same at 0
        y = x.new_zeros(2 * images, size, dtype=self._dtype) if size else None
        seam = host.pack("nodes.host.families.attention")
        rows = [seam.Rows(slice(images), self._objective.words, 0, text.shape[1])]
        capture = self._attention.capture(
            seam.ModelPass(x, text, {}, {}), rows, "layers", lambda: None
        )
        with capture if measure else nullcontext() as captured:
            both = scaled.repeat(2, 1, 1, 1).to(self._dtype)
            noise = self._unet(both, timesteps, text.to(self._dtype), y, transformer_options={})
        wanted, unwanted = noise.detach().float().chunk(2)
        x = x + (after - sigma) * unwanted.lerp(wanted, self._cfg)
        return x, self._objective(mean_attention(captured[0].layers)).loss if captured else None

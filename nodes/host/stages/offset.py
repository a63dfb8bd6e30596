"""Moving the latent of a sampler that takes no changed latent back.

The moves add up in an offset S. The guider, with all its CFG patches, is given the moved latent,
and S is taken off what it returns. A sampler's step is the same under a shift of both its latent
and its prediction, so it follows the path of the moved latent, less S, which is added at the end.

The host applies a noise mask m between the sampler and the guider, in both directions. So the
guider's input moves by m·S, and its output by S/m.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from comfy.patcher_extension import WrapperExecutor, WrappersMP
from comfy.samplers import CFGGuider
from torch import Tensor

from ....frap_core.errors import FrapError
from ..sampling.calls import SamplerCall

AFTER_CFG = "sampler_post_cfg_function"
LATENTS = ("input", "denoised", "cond_denoised", "uncond_denoised")


class Offset:
    def __init__(self, guider: CFGGuider, noise: Tensor, mask: Tensor | None) -> None:
        self._guider = guider
        self.total = torch.zeros_like(noise)
        self.mask = torch.ones((), device=noise.device) if mask is None else mask
        self.latent: Tensor | None = None
        """The guider's input, while it runs."""

    def sample(self, call: SamplerCall, proceed: Callable[[SamplerCall], Tensor]) -> Tensor:
        """Sample on the moving latent."""

        def preview(step: int, denoised: Tensor, x: Tensor, steps: int) -> None:
            if call.callback:
                call.callback(step, denoised + self.total, x + self.total, steps)

        moving = replace(call, callback=preview).with_options(self._following_mask(call.options))
        # The guider's options are this run's own copy. The first wrapper is the outermost.
        wrappers = self._guider.model_options["transformer_options"]["wrappers"]
        others = wrappers.get(WrappersMP.PREDICT_NOISE, {})
        wrappers[WrappersMP.PREDICT_NOISE] = {"frap": [self._predict], **others}
        try:
            return proceed(moving) + self.total
        finally:
            wrappers[WrappersMP.PREDICT_NOISE] = others

    def shift(self, total: Tensor) -> Tensor:
        """How far the guider's input would move if the offset became `total`."""
        return self.mask * (total - self.total)

    def move_to(self, total: Tensor) -> None:
        """In place, so that the rest of the guider's call sees the move."""
        assert self.latent is not None
        self.latent += self.shift(total)
        self.total = total

    def _following_mask(self, options: dict[str, Any]) -> dict[str, Any]:
        """Keep up with a mask that changes through the run, as Differential Diffusion's does."""
        if reshape := options.get("denoise_mask_function"):

            def remember(*args: Any, **kwargs: Any) -> Tensor:
                self.mask = reshape(*args, **kwargs)
                return self.mask

            return {**options, "denoise_mask_function": remember}
        return options

    def _predict(
        self, executor: WrapperExecutor, x: Tensor, sigma: Tensor, options: Any, seed: Any
    ) -> Tensor:
        if x.shape != self.total.shape:
            raise FrapError(
                "This sampler resizes the latent as it goes (as Euler Dy and SMEA do), so FRAP "
                "Divide & Bind cannot move it. Choose another sampler, or use FRAP Apply."
            )
        hooks, patches = options.get(AFTER_CFG, []), self._guider.model_options.get(AFTER_CFG, [])
        hooks = [hook if hook in patches else partial(self._unmoved, hook) for hook in hooks]
        self.latent = x + self.mask * self.total
        denoised = executor(self.latent, sigma, {**options, AFTER_CFG: hooks}, seed)
        self.latent = None
        return denoised - torch.where(self.mask > 0, self.total / self.mask, 0)

    def _unmoved(self, hook: Callable[[dict[str, Any]], Tensor], args: dict[str, Any]) -> Tensor:
        """A hook that the sampler added, as CFG++ samplers do, sees what the sampler sees."""
        shifted = {name: args[name] - self.total for name in LATENTS if args.get(name) is not None}
        return hook(args | shifted) + self.total

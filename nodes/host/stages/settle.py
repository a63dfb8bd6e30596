"""Holding back a sampler's fresh noise until the layout has formed.

Ancestral, SDE and LCM samplers replace the starting noise within a few steps, and with it the
choice of noise and the objects' places. After the window the sampler runs as it always does.
"""

from __future__ import annotations

import copy
import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from comfy.k_diffusion.sampling import sample_euler
from comfy.samplers import KSAMPLER, Sampler
from torch import Tensor

from ..sampling.calls import SamplerCall
from .stage import Sample, Stage

ALWAYS_NOISY = re.compile(r"sample_(lcm|ddpm|er_sde|sa_solver(_pece)?)")
"""The host's samplers that add noise and have no `eta` to turn it off."""
SamplerFunction = Callable[..., Tensor]


def without_fresh_noise(sampler: Sampler) -> SamplerFunction | None:
    """The nearest sampler that adds no noise. None if this one adds none, or is not known to."""
    if not isinstance(sampler, KSAMPLER):
        return None
    function = sampler.sampler_function
    if ALWAYS_NOISY.fullmatch(getattr(function, "__name__", "")):
        return sample_euler
    takes = inspect.signature(function).parameters
    if {"sigmas", "eta", "noise_sampler"} <= takes.keys():
        eta = sampler.extra_options.get("eta", takes["eta"].default)
        return partial(function, **sampler.extra_options | {"eta": 0.0}) if eta else None
    return None


class Settle(Stage):
    """Takes the first `steps` with `quiet`, and the rest with the run's own sampler."""

    def __init__(self, quiet: SamplerFunction, steps: int) -> None:
        self._quiet, self._steps = quiet, steps

    def sample(self, call: SamplerCall, proceed: Sample) -> Tensor:
        sampler = copy.copy(call.sampler)
        sampler.sampler_function = partial(self._in_two, sampler.sampler_function)
        return proceed(call.with_sampler(sampler))

    def _in_two(
        self,
        own: SamplerFunction,
        model: Any,
        x: Tensor,
        sigmas: Tensor,
        extra_args: dict[str, Any],
        callback: Callable[[dict[str, Any]], None],
        disable: bool,
        **options: Any,
    ) -> Tensor:
        def later(step: dict[str, Any]) -> None:
            callback({**step, "i": step["i"] + self._steps})

        shared = {"extra_args": extra_args, "disable": disable}
        x = self._quiet(model, x, sigmas[: self._steps + 1], callback=callback, **shared)
        if len(rest := sigmas[self._steps :]) > 1:
            x = own(model, x, rest, callback=later, **shared, **options)
        return x

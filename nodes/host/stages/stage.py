"""The shape of a stage."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

from torch import Tensor

from ....frap_core.recorder import Recorder
from ..sampling.calls import ModelCall, SamplerCall

Sample = Callable[[SamplerCall], Tensor]
Denoise = Callable[[ModelCall], list[Tensor]]


class Stage:
    """One thing that acts on a run. It may wrap the sampler, each model call, or both, and
    `proceed` leads to the later stages."""

    until = 0.0
    """The share of the noise schedule in which it needs to see the model calls."""
    recorders: Sequence[Recorder] = ()

    def sample(self, call: SamplerCall, proceed: Sample) -> Tensor:
        return proceed(call)

    def denoise(self, call: ModelCall, proceed: Denoise) -> list[Tensor]:
        return proceed(call)


def around_sampler(stages: Sequence[Stage], last: Sample) -> Sample:
    return reduce(lambda inner, stage: partial(stage.sample, proceed=inner), stages[::-1], last)


def around_model(stages: Sequence[Stage], last: Denoise = ModelCall.run) -> Denoise:
    return reduce(lambda inner, stage: partial(stage.denoise, proceed=inner), stages[::-1], last)

"""Steps and windows, read from noise levels so that they hold for any sampler."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

ROUNDING = 1e-4
"""Samplers rebuild a sigma from its logarithm, which can leave it this much too high."""


@dataclass(frozen=True)
class Schedule:
    sigmas: Sequence[float]
    """Each step's starting noise level, falling, then the level at which the run ends."""
    sigma_at: Callable[[float], float]
    """The noise level at a share of the model's whole schedule."""

    @property
    def steps(self) -> int:
        return len(self.sigmas) - 1

    def step(self, sigma: float) -> int:
        """The step `i` with `sigmas[i] >= sigma > sigmas[i + 1]`."""
        ended = bisect_left(self.sigmas, True, key=lambda s: s * (1 + ROUNDING) < sigma)
        return min(max(ended - 1, 0), self.steps - 1)

    def window(self, until: float) -> int:
        """How many steps start above the noise level at `until`."""
        edge = self.sigma_at(until)
        return sum(sigma > edge for sigma in self.sigmas[:-1])

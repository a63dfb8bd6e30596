"""Steps and windows, read from noise levels so that they hold for any sampler."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile

ROUNDING = 1e-4
"""Samplers rebuild a sigma from its logarithm, which can leave it this much too high."""
SHARES = 1000


@dataclass(frozen=True)
class Schedule:
    sigmas: Sequence[float]
    """Each step's starting noise level, falling, then the level at which the run ends."""
    sigma_at: Callable[[float], float]
    """The noise level at a share of the model's whole schedule."""
    margin: float = ROUNDING
    """A step that starts within this share of a window's edge is on the edge, and so outside."""

    @property
    def steps(self) -> int:
        return len(self.sigmas) - 1

    def step(self, sigma: float) -> int:
        """The step `i` with `sigmas[i] >= sigma > sigmas[i + 1]`."""
        ended = bisect_left(self.sigmas, True, key=lambda s: s * (1 + ROUNDING) < sigma)
        return min(max(ended - 1, 0), self.steps - 1)

    def window(self, until: float) -> int:
        """How many of the first steps start above the noise level at `until`. An inversion, whose
        noise rises into the window, has none."""
        edge = self.edge(until)
        return len(list(takewhile(lambda sigma: sigma > edge, self.sigmas[:-1])))

    def edge(self, until: float) -> float:
        return self.sigma_at(until) * (1 + self.margin)

    def coarse(self, until: float, steps: int) -> list[float]:
        """`steps` even steps from the run's start to the noise level at `until`, then one to 0."""
        first = self.sigmas[0]
        start = bisect_left(range(1, SHARES), True, key=lambda i: self.sigma_at(i / SHARES) < first)
        shares = (
            start / SHARES + (until - start / SHARES) * i / steps for i in range(1, steps + 1)
        )
        return [first, *(min(first, self.sigma_at(share)) for share in shares), 0.0]

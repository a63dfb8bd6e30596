"""What the user has asked of a model."""

from __future__ import annotations

from dataclasses import dataclass

from ...frap_core.nursing import Nursing
from ...frap_core.settings import Settings


@dataclass(frozen=True)
class Request:
    settings: Settings | None = None
    strength: float = 1.0
    candidates: int = 1
    """0 for as many as there is time for."""
    pick: tuple[int, ...] = ()
    nursing: Nursing | None = None
    strict: bool = True
    """Whether a run that FRAP cannot follow is an error. Else it is the stock one, with a note."""
    owner: str | None = None
    """The id of the node that shows the runs, if that is not the sampler."""
    noise_indices: tuple[int, ...] | None = None
    """Each image's noise index, if the run is only to choose one that a stock sampler can draw."""

    @property
    def nurses(self) -> bool:
        return bool(self.nursing and self.nursing.strength)

    @property
    def goes_backward(self) -> bool:
        settings = self.settings
        adapts = settings and self.strength and settings.weights_mode == "adaptive"
        return self.nurses or bool(settings and adapts and settings.weights_gradient == "exact")

    @property
    def blocks(self) -> list[int]:
        return self.settings.block_numbers() if self.settings else []

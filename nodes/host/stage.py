"""What the stages of one sampling run share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from comfy.patcher_extension import WrappersMP, add_wrapper_with_key, copy_nested_dicts
from torch import Tensor

from ...frap_core.errors import FrapError
from ...frap_core.schedule import Schedule
from .families import Family
from .page.notes import Notes
from .passes import Call
from .regions import find_regions, first_layout

KEY = "frap"


class Stage:
    """The setting of one run: its model, schedule, parsed prompts and notes."""

    def __init__(self, guider: Any, sigmas: Tensor, noise: Tensor) -> None:
        if "multigpu_clones" in guider.model_options:
            raise FrapError(
                "FRAP cannot follow a model that is split over several GPUs. Bypass the MultiGPU "
                "node, or use the stock KSampler."
            )
        self.model, self.options = guider.inner_model, guider.model_options
        self.family = Family(self.model)
        self.schedule = Schedule(sigmas.tolist(), self.model.model_sampling.percent_to_sigma)
        self.images = len(noise)
        self.device = noise.device
        self.notes = Notes()
        self.layout = first_layout(guider)
        self.regions = find_regions(guider, self.family, noise, self.notes)

    @property
    def dtype(self) -> torch.dtype:
        """What the UNet computes in."""
        return self.model.manual_cast_dtype or self.model.get_dtype()

    def has_window(self, until: float, what: str) -> bool:
        """Whether there is something to do before `until`, with a note if the run starts later."""
        # By the first sigma, because an inversion's schedule rises into the window.
        inside = self.schedule.steps and self.schedule.sigmas[0] > self.schedule.sigma_at(until)
        if self.regions and not inside:
            self.notes.add(
                f"{what} was skipped: it acts in the first {until:.0%} of the noise schedule, and "
                f"this run starts after that. That is normal in a second pass; else raise denoise."
            )
            return False
        return bool(self.regions)


def intercepted(
    extra_args: dict[str, Any], handle: Callable[[Call], list[Tensor]]
) -> dict[str, Any]:
    """A sampler's arguments, with every model call going to `handle`. Nothing outlives the copy."""
    options = copy_nested_dicts(extra_args["model_options"])
    add_wrapper_with_key(
        WrappersMP.CALC_COND_BATCH, KEY, lambda *call: handle(Call(*call)), options, True
    )
    return {**extra_args, "model_options": options}

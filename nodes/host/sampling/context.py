"""What the stages of one sampling run share."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from comfy.model_base import BaseModel
from comfy.model_sampling import CONST
from comfy.samplers import CFGGuider
from torch import Tensor

from ....frap_core.errors import FrapError
from ....frap_core.layout import Layout
from ....frap_core.schedule import ROUNDING, Schedule
from ..families.attention import Attention
from ..families.table import family_of
from ..families.transformer import TransformerAttention
from ..families.unet import UNetAttention
from ..page.panel import Panel
from ..text import mark_of
from .prompts import TEXT, ParsedPrompt, parsed_prompt, positive_entries, tag_entries

KEY = "frap"
PLANNED_STEPS = "frap_planned_steps"
"""A key of the run's own model options."""
LAYOUT_FORMS = 0.3
"""A run that starts later in the schedule, as a hires fix or a detailer does, has its layout."""


class RunContext:
    """One run's model, schedule, parsed prompts and panel."""

    def __init__(
        self, guider: CFGGuider, sigmas: Tensor, noise: Tensor, panel: Panel, blocks: Sequence[int]
    ) -> None:
        if "multigpu_clones" in guider.model_options:
            raise FrapError(
                "FRAP cannot follow a model that is split over several GPUs. Bypass the MultiGPU "
                "node, or FRAP."
            )
        self.guider, self.panel = guider, panel
        self.model: BaseModel = guider.inner_model
        self.family = family_of(self.model)
        self.attention = attention_of(self.model, blocks)
        sampling = self.model.model_sampling
        # A UNet's step that starts on a window's edge, to rounding, is part of its saved pictures.
        margin = ROUNDING if isinstance(sampling, CONST) else 0.0
        self.schedule = Schedule(sigmas.tolist(), sampling.percent_to_sigma, margin)
        self.planned_steps: int = guider.model_options.get(PLANNED_STEPS, self.schedule.steps)
        """The run's steps, and those that a later sampler takes over."""
        self.images: int = len(noise)
        self.device: torch.device = noise.device
        self.positive = list(positive_entries(guider))
        self.prompts: list[ParsedPrompt] = []
        self.layout: Layout | None = None
        """The first parsed prompt's, even if it has no objects."""
        self.first_places: dict[ParsedPrompt, Tensor] = {}
        """Where the objects ended up in the chosen noise's trial. The run starts from there."""

    def follow_prompts(self, noise: Tensor, strict: bool) -> None:
        """Find `prompts`. One that cannot be followed is an error if `strict`, and else a note."""
        entries = [entry for entry in self.positive if mark_of(entry.get("cross_attn"), entry)]
        found = {}
        for entry in entries:
            try:
                prompt = parsed_prompt(entry, self.family, noise)
            except FrapError as error:
                if strict:
                    raise
                self.panel.add_note(f"A prompt is sampled as it would be without FRAP. {error}")
                continue
            self.layout = self.layout or prompt.layout
            if not strict:
                self.panel.show_reading(prompt.mark.reading, prompt.mark.typed)
            if prompt.layout.subjects:
                found[id(entry["model_conds"][TEXT])] = prompt
        self.prompts = list(found.values())
        self._note_prompts(bool(entries))
        if found:
            tag_entries(self.guider, found, self.device)

    def _note_prompts(self, any_marked: bool) -> None:
        if not any_marked:
            self.panel.add_note(
                "The positive prompt was not parsed, or has strength 0, so FRAP did nothing in "
                "this run. Encode it with the CLIP that comes out of the FRAP node, or with FRAP "
                "Parse Prompt."
            )
        elif self.layout and not self.prompts:
            self.panel.add_note(
                "No objects were found in the prompt, so FRAP did nothing. To name some, type them "
                "into objects."
            )
        if any(prompt.is_extended for prompt in self.prompts):
            self.panel.add_note(
                "Text appended by Conditioning (Concat) is not optimised, only the first part. To "
                "include it, write all of it in one prompt."
            )

    def has_window(self, until: float, what: str) -> bool:
        """Whether there is something to do before `until`, with a note if there is not."""
        if self.prompts and not self.schedule.window(until):
            self.panel.add_note(
                f"{what} was skipped: it acts in the first {until:.0%} of the noise schedule, and "
                f"this run starts after that. That is normal in a second pass; else raise denoise."
                if until
                else f"{what} was skipped, because it is set to act until 0. Raise that setting."
            )
            return False
        return bool(self.prompts)


def attention_of(model: BaseModel, blocks: Sequence[int] = ()) -> Attention:
    if (family := family_of(model)).attention == "unet":
        return UNetAttention(model, blocks)
    return TransformerAttention(model, family, blocks)


def planned_steps(sigmas: Tensor) -> int:
    """The steps from the first of `sigmas` to the end of their schedule.

    KSampler (Advanced) and SplitSigmas give a first sampler a slice of the whole schedule, whose
    rest is still in the tensor's storage. Counting it makes a split run draw the unsplit picture.
    """
    rest = sigmas.new_empty(0).set_(sigmas.untyped_storage())[sigmas.storage_offset() :]
    goes_on = sigmas[-1] > 0 and rest[-1] == 0 and bool((rest.diff() <= 0).all())
    return len(rest if goes_on else sigmas) - 1

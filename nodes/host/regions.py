"""The parsed prompts of one sampling run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from comfy.utils import repeat_to_batch_size
from torch import Tensor

from ...frap_core.layout import Layout
from ...frap_core.maps import WordMaps
from . import conditioning
from .families import Family
from .notes import Notes

KEY = "frap_region"
TEXT = "c_crossattn"
Entry = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Region:
    """One parsed entry of the positive conditioning: a Combine has several."""

    uuid: Any
    area: tuple[int, ...] | None
    """Height, width, top and left in the latent, if the entry covers only a part."""
    words: WordMaps
    prompt: Tensor
    empty: Tensor
    """Equal to `prompt` wherever text was appended after the parse."""

    @property
    def layout(self) -> Layout:
        return self.words.layout

    def embeddings(self, images: int) -> tuple[Tensor, Tensor]:
        return repeat_to_batch_size(self.prompt, images), repeat_to_batch_size(self.empty, images)


def first_layout(guider: Any) -> Layout | None:
    return next((entry[conditioning.KEY].layout for entry in _marked(guider)), None)


def find_regions(guider: Any, family: Family, device: torch.device, notes: Notes) -> list[Region]:
    """The parsed prompts that have objects. Entries that carry their text get them under KEY."""
    marked = _marked(guider)
    for entry in marked:
        entry[conditioning.KEY].require_fit(entry["cross_attn"])
    useful = [entry for entry in marked if entry[conditioning.KEY].layout.subjects]
    if not marked:
        notes.add(
            "The positive prompt was not parsed, so FRAP did nothing in this run. Replace its CLIP "
            "Text Encode with FRAP Parse Prompt."
        )
    elif not useful:
        notes.add(
            "No objects were found in the prompt, so FRAP did nothing. To name some, type them "
            "into objects on FRAP Parse Prompt."
        )
    regions = {id(e["model_conds"][TEXT]): _region(e, family, device, notes) for e in useful}
    if regions:
        _adopt(guider, regions, device)
    return list(regions.values())


def _marked(guider: Any) -> list[Entry]:
    """The host pairs each area by copying its entry's keys onto the other prompt's embedding, so a
    mark counts only beside its own embedding."""
    return [
        entry
        for entry in guider.conds.get("positive") or ()
        if conditioning.KEY in entry and entry["model_conds"][TEXT].cond is entry["cross_attn"]
    ]


def _region(entry: Entry, family: Family, device: torch.device, notes: Notes) -> Region:
    mark = entry[conditioning.KEY]
    prompt = entry["cross_attn"].to(device)
    empty = prompt.clone()
    empty[:, : mark.empty.shape[1]] = mark.empty
    if prompt.shape[1] > mark.empty.shape[1]:
        notes.add(
            "Text appended by Conditioning (Concat) is not optimised, only the first part. To "
            "include it, write all of it in FRAP Parse Prompt."
        )
    words = WordMaps(mark.layout, device, family.softmax_over_padding)
    return Region(entry["uuid"], entry.get("area"), words, prompt, empty)


def _adopt(guider: Any, regions: dict[int, Region], device: torch.device) -> None:
    """Tag this run's entries, and move all text to the device, where weighted text will be: the
    host batches only what shares a device."""
    for name, entries in guider.conds.items():
        adopted = []
        for entry in entries or ():
            if text := entry["model_conds"].get(TEXT):
                entry = {**with_text(entry, text.cond.to(device)), KEY: regions.get(id(text))}
            adopted.append(entry)
        guider.conds[name] = entries and adopted


def with_text(entry: Entry, embedding: Tensor) -> Entry:
    conds = entry["model_conds"]
    return {**entry, "model_conds": {**conds, TEXT: type(conds[TEXT])(embedding)}}


def region_of(entry: Entry) -> Region | None:
    """The region that this entry is, and not merely a copy of for another entry's area."""
    region = entry.get(KEY)
    return region if region and region.uuid == entry["uuid"] else None

"""The parsed prompts of one sampling run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from comfy.utils import repeat_to_batch_size
from torch import Tensor

from ...frap_core.errors import FrapError
from ...frap_core.layout import Layout
from ...frap_core.maps import WordMaps
from .families import Family
from .page.notes import Notes
from .text import conditioning

KEY = "frap_region"
TEXT = "c_crossattn"
UNWEIGHTED = "frap_unweighted"
WEIGHTED = "frap_weighted"
"""A weighted entry keeps the text that it came with, and the parsed prompt at its weights."""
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

    def size_in(self, latent: Tensor) -> tuple[int, int]:
        """The height and width that the host gives this region's pass."""
        full_height, full_width = latent.shape[2:]
        height, width, top, left = self.area or (full_height, full_width, 0, 0)
        return min(height, full_height - top), min(width, full_width - left)

    def __deepcopy__(self, memo: Any) -> Region:
        """Patches such as CADS copy the entries whole, and a copy is still this region."""
        return self


def first_layout(guider: Any) -> Layout | None:
    return next((entry[conditioning.KEY].layout for entry in _marked(guider)), None)


def find_regions(guider: Any, family: Family, noise: Tensor, notes: Notes) -> list[Region]:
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
    regions: dict[int, Region] = {}
    for entry in useful:
        if (text := id(entry["model_conds"][TEXT])) not in regions:
            regions[text] = _region(entry, family, noise, notes)
    if regions:
        _adopt(guider, regions, noise.device)
    return list(regions.values())


def _marked(guider: Any) -> list[Entry]:
    """The host pairs each area by copying its entry's keys onto the other prompt's embedding, so a
    mark counts only beside its own embedding."""
    return [
        entry
        for entry in guider.conds.get("positive") or ()
        if conditioning.KEY in entry and entry["model_conds"][TEXT].cond is entry["cross_attn"]
    ]


def _region(entry: Entry, family: Family, noise: Tensor, notes: Notes) -> Region:
    device, images = noise.device, len(noise)
    mark = entry[conditioning.KEY]
    prompt = entry["cross_attn"].to(device)
    empty = prompt.clone()
    empty[:, : mark.empty.shape[1]] = mark.empty
    if prompt.shape[1] > mark.empty.shape[1]:
        notes.add(
            "Text appended by Conditioning (Concat) is not optimised, only the first part. To "
            "include it, write all of it in FRAP Parse Prompt."
        )
    words = WordMaps(mark.layout, device, family.softmax_over_padding, _mask(entry, images))
    return Region(entry["uuid"], entry.get("area"), words, prompt, empty)


def _mask(entry: Entry, images: int) -> Tensor | None:
    """Where a Set Mask lets the entry act, within its area. -> (image, h, w)."""
    if "mask" not in entry:
        return None
    mask = repeat_to_batch_size(entry["mask"], images)
    if area := entry.get("area"):
        height, width, top, left = area
        mask = mask[:, top : top + height, left : left + width]
    return mask


def _adopt(guider: Any, regions: dict[int, Region], device: torch.device) -> None:
    """Tag this run's entries, and move all text to the device, where weighted text will be: the
    host batches only what shares a device."""
    for name, entries in guider.conds.items():
        adopted = []
        for entry in entries or ():
            if text := entry["model_conds"].get(TEXT):
                region = regions.get(id(text))
                moved = region.prompt if region else text.cond.to(device)
                entry = {**_with_text(entry, moved), KEY: region}
            adopted.append(entry)
        guider.conds[name] = entries and adopted


def _with_text(entry: Entry, embedding: Tensor) -> Entry:
    conds = entry["model_conds"]
    return {**entry, "model_conds": {**conds, TEXT: type(conds[TEXT])(embedding)}}


def weighted(entry: Entry, text: Tensor) -> Entry:
    """A region's entry with its weighted text, plus what a patch has added to the plain text."""
    prompt, came = entry[KEY].prompt, entry.get(UNWEIGHTED, entry["model_conds"][TEXT].cond)
    entry = {**entry, UNWEIGHTED: came, WEIGHTED: text}
    if came is prompt:
        return _with_text(entry, text)
    if came.shape[1:] != prompt.shape[1:]:
        raise _replaced("with one of another length")
    came, prompt = (repeat_to_batch_size(t, len(text)).to(text) for t in (came, prompt))
    return _with_text(entry, came + (text - prompt))


def require_words_in_place(entry: Entry, text: Tensor) -> None:
    """`text` is what reaches the UNet in the rows of a region's entry."""
    expected = repeat_to_batch_size(entry.get(WEIGHTED, entry[KEY].prompt), len(text))
    found = text[:, : expected.shape[1]].to(expected.device)
    if found.shape != expected.shape:
        raise _replaced("with one of another length")
    if word := conditioning.misplaced_word(found, expected, entry[KEY].layout):
        raise _replaced(f'and "{word}" is no longer in its place')


def _replaced(how: str) -> FrapError:
    return FrapError(
        f"A model patch replaces the prompt's embedding while sampling, {how}, so FRAP cannot tell "
        f"where its words are. Bypass that patch, or use the stock KSampler."
    )


def region_of(entry: Entry) -> Region | None:
    """The region that this entry is, and not merely a copy of for another entry's area."""
    region = entry.get(KEY)
    return region if region and region.uuid == entry["uuid"] else None

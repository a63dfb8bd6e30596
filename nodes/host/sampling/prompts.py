"""The parsed prompts of one sampling run, and their entries in the host's conditioning."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from comfy.samplers import CFGGuider
from comfy.utils import repeat_to_batch_size
from torch import Tensor

from ....frap_core.errors import FrapError
from ....frap_core.layout import Layout
from ....frap_core.maps import WordMaps
from ..families.table import Family
from ..text import Mark, mark_of

KEY = "frap_prompt"
TEXT = "c_crossattn"
Entry = dict[str, Any]
"""One of the host's processed conditioning entries."""


@dataclass(frozen=True, eq=False)
class ParsedPrompt:
    """One entry of the positive conditioning that FRAP follows: a Combine has several."""

    uuid: object
    mark: Mark
    words: WordMaps
    text: Tensor
    """What the network is given."""
    start: int
    """Where the parsed tokens begin in `text`."""
    area: tuple[int, ...] | None
    """Its sizes, then its offsets in the latent, if the entry covers only a part."""
    strength: float

    @property
    def layout(self) -> Layout:
        return self.words.layout

    @property
    def is_extended(self) -> bool:
        return self.mark.empty is not None and self.text.shape[1] > self.mark.empty.shape[1]

    @cached_property
    def empty(self) -> Tensor:
        """The empty prompt's embedding. Equal to `text` wherever more was appended."""
        assert self.mark.empty is not None  # only transformers' encoders make none
        empty = self.text.clone()
        empty[:, : self.mark.empty.shape[1]] = self.mark.empty
        return empty

    def size_in(self, latent: Tensor) -> tuple[int, ...]:
        """The height and width that the host gives this prompt's pass."""
        full = latent.shape[-2:]
        if not self.area:
            return tuple(full)
        sizes, offsets = self.area[: len(self.area) // 2][-2:], self.area[-2:]
        return tuple(min(s, f - o) for s, f, o in zip(sizes, full, offsets, strict=True))

    def __deepcopy__(self, memo: object) -> ParsedPrompt:
        """Patches such as CADS copy the entries whole, and a copy is still this prompt."""
        return self


def positive_entries(guider: CFGGuider) -> Iterator[Entry]:
    """Those that draw something. The host pairs each area of the negative prompt by appending a
    copy of its entry, mark and all, that shares an earlier entry's text: those are left out."""
    seen = set()
    for entry in guider.conds.get("positive") or ():
        text = entry["model_conds"].get(TEXT)
        if text is not None and id(text) not in seen:
            seen.add(id(text))
            if _strength(entry):
                yield entry


def _strength(entry: Entry) -> float:
    if "mask" in entry and not entry["mask"].any():
        return 0.0
    return entry.get("strength", 1.0) * (entry.get("mask_strength", 1.0) if "mask" in entry else 1)


def parsed_prompt(entry: Entry, family: Family, noise: Tensor) -> ParsedPrompt:
    """Of an entry that has a mark. Raises FrapError if the mark no longer tells where words are."""
    mark = mark_of(entry["cross_attn"], entry)
    assert mark
    mark.require_fit(entry["cross_attn"])
    text = entry["model_conds"][TEXT].cond.to(noise.device)
    start = text.shape[1] - entry["cross_attn"].shape[1] if family.pads_left else 0
    if start + len(mark.layout.tokens) > text.shape[1]:
        raise FrapError(
            "The prompt has more tokens than this model is given, so FRAP cannot tell where its "
            "words are. Use the text encoder that belongs to the model."
        )
    mask = _mask(entry, len(noise))
    words = WordMaps(mark.layout, noise.device, family.softmax_over_padding, mask)
    area, strength = entry.get("area"), abs(_strength(entry))
    return ParsedPrompt(entry["uuid"], mark, words, text, start, area, strength)


def _mask(entry: Entry, images: int) -> Tensor | None:
    """Where a Set Mask lets the entry act, within its area and in any frame. -> (image, h, w)."""
    if "mask" not in entry:
        return None
    mask = repeat_to_batch_size(entry["mask"], images)
    mask = mask.reshape(images, -1, *mask.shape[-2:]).amax(dim=1)
    if area := entry.get("area"):
        (height, width), (top, left) = area[: len(area) // 2][-2:], area[-2:]
        mask = mask[:, top : top + height, left : left + width]
    return mask


def tag_entries(guider: CFGGuider, prompts: dict[int, ParsedPrompt], device: torch.device) -> None:
    """Put each prompt, given by its text's id, on the entries that carry that text. All text moves
    to the device, where weighted text will be: the host batches only what shares a device."""
    for name, entries in guider.conds.items():
        tagged = []
        for entry in entries or ():
            if text := entry["model_conds"].get(TEXT):
                prompt = prompts.get(id(text))
                moved = prompt.text if prompt else text.cond.to(device)
                entry = {**with_text(entry, moved), KEY: prompt}
            tagged.append(entry)
        guider.conds[name] = entries and tagged


def with_text(entry: Entry, embedding: Tensor) -> Entry:
    conds = entry["model_conds"]
    return {**entry, "model_conds": {**conds, TEXT: type(conds[TEXT])(embedding)}}


def prompt_of(entry: Entry) -> ParsedPrompt | None:
    """The prompt that this entry is, and not merely a copy of for another entry's area."""
    prompt = entry.get(KEY)
    return prompt if prompt and prompt.uuid == entry["uuid"] else None

"""The text encoders that FRAP can read, and how their outputs make up a model's text."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from comfy.sd import CLIP

from ....frap_core.errors import FrapError
from ....frap_core.layout import Kind
from ....frap_core.prompt import Prompt
from ....frap_core.prompt.alignment import Alignment
from . import byte_pairs, clip_pieces, sentence_pieces
from .streams import Stream, Tokens, part


@dataclass(frozen=True)
class Encoder:
    """What FRAP needs to know of one text encoder."""

    align: Callable[[Prompt, Stream, bool], Alignment]
    chat: bool = False
    """The prompt may stand in a chat template, or follow a system prompt."""
    cuts: bool = False
    """The output lacks the template's opening, and a reference image fills many positions."""


ENCODERS = {
    "g": Encoder(clip_pieces.align),
    "l": Encoder(clip_pieces.align),
    "h": Encoder(clip_pieces.align),
    "t5xxl": Encoder(sentence_pieces.align),
    "umt5xxl": Encoder(sentence_pieces.align),
    "gemma2_2b": Encoder(sentence_pieces.align, chat=True),
    "gemma3_4b": Encoder(sentence_pieces.align, chat=True),
    "qwen3_4b": Encoder(byte_pairs.align, chat=True),
    "qwen3_8b": Encoder(byte_pairs.align, chat=True),
    "qwen25_7b": Encoder(byte_pairs.align, chat=True, cuts=True),
    "qwen3vl_4b": Encoder(byte_pairs.align, chat=True, cuts=True),
    "mistral3_24b": Encoder(byte_pairs.align, chat=True),
}
"""By their key in ComfyUI's tokens."""

ADAPTED = frozenset({"qwen3_06b", "t5xxl"})
"""Anima's keys. Its model turns Qwen's embedding into one vector for each of T5's tokens."""
_PLANS = {frozenset({key}): [[key]] for key in ENCODERS} | {
    frozenset({"g", "l"}): [["g", "l"]],  # SDXL
    frozenset({"g", "l", "t5xxl"}): [["g", "l"], ["t5xxl"]],  # SD3
    frozenset({"l", "t5xxl"}): [["t5xxl"]],  # Flux.1, whose CLIP is only pooled
    ADAPTED: [["t5xxl"]],
}
"""For the keys of a CLIP's tokens: the sections of the model's text, one after another. A
section's encoders share their positions, and the main one is first."""

Sections = tuple[tuple[Stream, ...], ...]


def sections_of(clip: CLIP, tokens: Tokens) -> Sections:
    """The streams that reach the model. SD3 and SDXL's refiner may lack some of their encoders."""
    keys = frozenset(tokens if isinstance(tokens, dict) else ())

    def used(key: str) -> bool:
        encoded = keys == ADAPTED or part(clip.cond_stage_model, key) is not None
        return encoded and bool(tokens[key]) and hasattr(part(clip.tokenizer, key), "inv_vocab")

    plan = (filter(used, section) for section in _PLANS.get(keys, ()))
    sections = (tuple(Stream.of(clip, tokens, key) for key in section) for section in plan)
    return tuple(filter(None, sections))


def require_readable(sections: Sections) -> None:
    if not sections:
        raise FrapError(
            "FRAP cannot read this text encoder. It reads those of SD1.x, SD2.x, SDXL, SD3, "
            "Flux.1, Flux.2, Chroma, Qwen-Image, Z-Image, Lumina 2, Krea 2, Anima and Wan. Check "
            "the type on the CLIP loader, or sample this model without FRAP."
        )


def fitted(alignment: Alignment, encoder: Encoder, length: int) -> Alignment | None:
    """The alignment at the `length` positions of the embedding, or None if it cannot be."""
    labels, kinds = alignment.labels, alignment.kinds
    extra = len(kinds) - length
    if not encoder.cuts:
        return None if extra else alignment
    opening = (*kinds, "text").index("text")
    if images := [i for i in range(len(kinds)) if (labels[i], kinds[i]) == ("<image>", "template")]:
        # An image's size is unknown, but the prompt follows the last one: count from the end.
        before = length - (len(kinds) - images[-1] - 1)
        if before < 1 or images[-1] > opening:
            return None
        template: tuple[Kind] = ("template",)
        pictures = Alignment(("<image>",) * before, template * before)
        return pictures.then(alignment.without_first(images[-1] + 1))
    # The cut comes before or after the three tokens that open the user's turn.
    cuts = {i + n for i, label in enumerate(labels) if label == "<|im_start|>" for n in (0, 3)}
    return alignment.without_first(extra) if extra in cuts and extra <= opening else None

"""The mark that ties a parse to its CONDITIONING, from the encoder to the sampler."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch.utils.weak import WeakIdKeyDictionary

from ....frap_core.errors import FrapError
from ....frap_core.layout import Layout
from ....frap_core.prompt import Reading
from .tokens import Tokenized

KEY = "frap"
MIN_LIKENESS = 0.5
"""The least cosine at which two encodings of a token count as the same word."""
NEAR_TIE = 0.1
"""How much more a token may look like another of the prompt than like itself."""
_ROWS = 64
"""How many tokens are compared with the prompt at a time."""
_BY_EMBEDDING = WeakIdKeyDictionary()
"""The mark of each embedding that is still in use."""


@dataclass(frozen=True, eq=False)
class Mark:
    """Stock nodes keep an entry's extra keys even when they change its embedding, so the mark holds
    the embedding that was parsed."""

    source: Tokenized
    embedding: Tensor
    empty: Tensor | None
    """The empty prompt's embedding, once for each chunk. Only SD1.x, SD2.x and SDXL have it."""

    @property
    def text(self) -> str:
        return self.source.text

    @property
    def typed(self) -> str:
        """The objects input."""
        return self.source.typed

    @property
    def reading(self) -> Reading:
        """Parsed on first use. Raises FrapError if the text cannot be read."""
        return self.source.reading

    @property
    def layout(self) -> Layout:
        return self.reading.layout

    def require_fit(self, embedding: Tensor) -> None:
        """`embedding` must be the parsed one, with at most some text appended."""
        if not (self.embedding.isfinite().all() and embedding.isfinite().all()):
            raise FrapError(
                "The text encoder gave values that are not finite (NaN), so FRAP cannot follow the "
                "prompt. Some Illustrious and Pony checkpoints do this at CLIP skip -1: set CLIP "
                "Set Last Layer to -2, or remove it. Otherwise start ComfyUI with --fp32-text-enc."
            )
        start = embedding[:, : self.embedding.shape[1]]
        if torch.equal(start, self.embedding.to(start)):
            return
        if not embedding.any():
            raise FrapError(
                "The positive prompt was set to zero, by a node such as Conditioning Zero Out, so "
                "it has no words for FRAP to follow. Use that node on the negative prompt only."
            )
        raise FrapError(
            "The positive prompt's embedding was changed after it was encoded, by a node such as "
            "Conditioning (Average), so FRAP cannot tell where its words are. Put FRAP Parse "
            "Prompt after that node, with the same text, and connect that node's output to its "
            "conditioning input. To mix two different prompts, use Conditioning (Combine)."
        )

    def __deepcopy__(self, memo: object = None) -> Mark:
        return self

    __copy__ = __deepcopy__

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A node that saves conditioning to a file saves an empty value that anything can load."""
        return OrderedDict, ()


def new_mark(source: Tokenized, embedding: Tensor, empty: Tensor | None) -> Mark:
    """A mark that `mark_of` also finds from the embedding alone."""
    # The mark holds an alias, as the embedding itself would keep its own entry alive.
    mark = _BY_EMBEDDING[embedding] = Mark(source, embedding.detach(), empty)
    return mark


def mark_of(embedding: Tensor | None, extras: Mapping[str, Any]) -> Mark | None:
    """An entry's mark. Many packs' encoder nodes keep only the embedding and its pooled form."""
    if isinstance(mark := extras.get(KEY), Mark):
        return mark
    return _BY_EMBEDDING.get(embedding) if isinstance(embedding, Tensor) else None


def misplaced_word(
    found: Tensor, expected: Tensor, layout: Layout, least: float = MIN_LIKENESS
) -> str | None:
    """The first object or modifier whose place holds another word, or a neighbour moved along."""
    positions = sorted({position for word in layout.words for position in word.positions})
    if not positions or found is expected or torch.equal(found, expected.to(found)):
        return None
    everything = normalize(expected.float(), dim=-1).mT
    wrong = []
    for rows in torch.tensor(positions, device=found.device).split(_ROWS):
        likeness = normalize(found[:, rows].float(), dim=-1) @ everything
        own = likeness.gather(-1, rows.expand(len(likeness), -1)[..., None])[..., 0]
        wrong.append((own < (likeness.amax(dim=-1) - NEAR_TIE).clamp(min=least)).any(dim=0))
    lost = {p for p, bad in zip(positions, torch.cat(wrong).tolist(), strict=True) if bad}
    return next((word.text for word in layout.words if lost.intersection(word.positions)), None)


def require_parsed(positive: list[Any]) -> None:
    if not any(mark_of(*entry) for entry in positive):
        raise FrapError(
            "The positive prompt was never parsed. Replace its CLIP Text Encode with FRAP Parse "
            "Prompt, or encode it with the FRAP node's CLIP. In a Conditioning (Concat) or "
            "(Average), the parsed prompt must go to conditioning_to."
        )

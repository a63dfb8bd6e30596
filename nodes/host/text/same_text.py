"""Check that another node's conditioning encodes the text that FRAP Parse Prompt was given.

A trained encoder has a few channels that are large for every token, so any two of its vectors look
alike. Each channel is therefore measured against how much it varies over a sample text.
"""

from __future__ import annotations

from typing import Any

import torch
from comfy.sd import CLIP
from torch import Tensor
from torch.nn.functional import normalize

from ....frap_core.errors import FrapError
from ....frap_core.prompt import NO_OBJECTS
from .conditioning import KEY, Mark, misplaced_word
from .streams import Tokens
from .tokens import Tokenized, tokenize

SAME_WORD = 0.7
"""The least cosine of a word with itself. An even average with an unrelated text has 0.71."""
_SAMPLE = (
    "An old man reads two small books near the window of a quiet kitchen, while bright yellow "
    "boats drift along rivers, mountains rise behind glass towers, and children wearing striped "
    "coats feed fish, bread and oranges to wild horses at night."
)
_ADAPTER_TOKENS = "t5xxl_ids"


def require_same_text(clip: CLIP, tokens: Tokens, given: list[Any], own: list[Any]) -> None:
    """In each entry of `given`, the objects and modifiers must look as they do in one of `own`."""
    mark: Mark = own[0][1][KEY]
    for embedding, _ in given:
        if embedding.shape[1:] != mark.embedding.shape[1:]:
            raise _misfit(
                f"it has {embedding.shape[1]} tokens of {embedding.shape[2]} channels, and the "
                f"text makes {mark.embedding.shape[1]} of {mark.embedding.shape[2]}"
            )
    if (ids := own[0][1].get(_ADAPTER_TOKENS)) is not None:  # Anima's entries list their tokens
        if not all(torch.equal(ids, extras.get(_ADAPTER_TOKENS, ids[:0])) for _, extras in given):
            raise _misfit("it holds other words")
        return
    others = [t for t, _ in given if not any(torch.equal(t.to(ours), ours) for ours, _ in own)]
    if not (others and mark.layout.words):
        return
    meaning = _Meaning(clip, tokens, mark)
    for found in map(meaning.of, others):
        words = [misplaced_word(found, meaning.of(t), mark.layout, SAME_WORD) for t, _ in own]
        if all(words):
            raise _misfit(f'it holds something else where "{words[0]}" should be')


class _Meaning:
    """What is left of an embedding without all that no particular word gives it."""

    def __init__(self, clip: CLIP, tokens: Tokens, mark: Mark) -> None:
        centre, self._spread = _usual(clip, mark)
        self._centre = normalize(centre / self._spread, dim=-1)
        # A weight moves a token along the line to its embedding at weight 0.
        unweighted = {
            key: [[(token, 0.0) for token, *_ in chunk] for chunk in chunks]
            for key, chunks in tokens.items()
        }
        blank = _encode(clip, unweighted).nan_to_num() / self._spread
        self._blank = normalize(_without(blank, self._centre), dim=-1)

    def of(self, embedding: Tensor) -> Tensor:
        scaled = embedding.to(self._spread) / self._spread
        return _without(_without(scaled, self._centre), self._blank)


def _usual(clip: CLIP, mark: Mark) -> tuple[Tensor, Tensor]:
    """Each channel's median and spread over the sample, for the encoder of each position."""
    tokens = tokenize(clip, _SAMPLE)
    sample = _encode(clip, tokens)[0]
    source = Tokenized.of(clip, tokens, NO_OBJECTS, mark.source.language_model, len(sample))
    is_text = torch.tensor([kind == "text" for kind in source.reading.layout.kinds])
    centres, spreads = [], []
    for theirs, ours in zip(_sections(source), _sections(mark.source), strict=True):
        rows, count = sample[theirs][is_text[theirs]], len(mark.layout.kinds[ours])
        spread = rows.std(dim=0)
        centres.append(rows.quantile(0.5, dim=0).expand(count, -1))
        spreads.append(spread.clamp(min=1e-3 * float(spread.mean())).expand(count, -1))
    return torch.cat(centres), torch.cat(spreads)


def _sections(source: Tokenized) -> list[slice]:
    """Where each encoder's positions are: SD3 has CLIP's, then T5's."""
    if len(source.sections) == 1:
        return [slice(None)]
    edge = min(sum(map(len, stream.chunks)) for stream in source.sections[0])
    return [slice(edge), slice(edge, None)]


def _encode(clip: CLIP, tokens: Tokens) -> Tensor:
    embedding: Tensor = clip.encode_from_tokens_scheduled(tokens, show_pbar=False)[0][0]
    return embedding.float()


def _without(vectors: Tensor, direction: Tensor) -> Tensor:
    return vectors - (vectors * direction).sum(dim=-1, keepdim=True) * direction


def _misfit(how: str) -> FrapError:
    return FrapError(
        f"conditioning does not fit the text: {how}. Give both nodes the same text and CLIP, with "
        "the same LoRAs and CLIP skip, or disconnect conditioning."
    )

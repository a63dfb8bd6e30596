"""The mark that ties a parse to its CONDITIONING, from the parse node to the sampler."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ....frap_core.errors import FrapError
from ....frap_core.layout import Layout

KEY = "frap"
MIN_LIKENESS = 0.5
"""The least cosine at which two encodings of a token count as the same word."""
NEAR_TIE = 0.1
"""How much more a token may look like another of the prompt than like itself."""
NEGPIP = (
    "NegPiP and patches like it, which change the number of tokens, cannot be used with FRAP: "
    "bypass that node, or use the stock KSampler."
)


@dataclass(frozen=True)
class Mark:
    """Stock nodes keep an entry's extra keys even when they change its embedding, so the mark holds
    the embedding that was parsed."""

    layout: Layout
    embedding: Tensor
    empty: Tensor
    """The empty prompt's embedding, once for each chunk."""

    def require_fit(self, embedding: Tensor) -> None:
        start = embedding[:, : self.embedding.shape[1]]
        if not torch.equal(start, self.embedding.to(start)):
            raise FrapError(
                "The positive prompt's embedding was changed after FRAP Parse Prompt, by a node "
                "such as Conditioning (Average) or Zero Out, so FRAP cannot tell where its words "
                "are. Put FRAP Parse Prompt after that node, and connect that node's output to its "
                "conditioning input. To mix two different prompts, use Conditioning (Combine)."
            )


def encode(clip: Any, tokens: Any, layout: Layout, given: list[Any] | None) -> list[Any]:
    """CLIP Text Encode's output for `tokens`, or else `given`, with a mark on each entry."""
    own = clip.encode_from_tokens_scheduled(tokens)
    if own[0][0].shape[1] != len(layout.tokens):
        raise FrapError(
            f"This CLIP makes {own[0][0].shape[1]} vectors of {len(layout.tokens)} tokens. {NEGPIP}"
        )
    chunks = layout.kinds.count("start")
    blank = clip.encode_from_tokens_scheduled(clip.tokenize(""))
    empties = [embedding.repeat(1, chunks, 1) for embedding, _ in blank]
    if given is not None:
        for embedding, _ in given:
            _require_same_text(embedding, own[0][0], empties[0], layout)
        own, empties = given, empties[:1] * len(given)
    return [
        [embedding, {**extras, KEY: Mark(layout, embedding, empty)}]
        for (embedding, extras), empty in zip(own, empties, strict=True)
    ]


def _require_same_text(given: Tensor, own: Tensor, empty: Tensor, layout: Layout) -> None:
    """Each object and modifier must look like itself, leaving aside what no text would give."""
    cure = "Give both nodes the same text and CLIP, or disconnect conditioning."
    if given.shape[1:] != own.shape[1:]:
        raise FrapError(
            f"conditioning does not fit the text: it has {given.shape[1]} tokens of "
            f"{given.shape[2]} channels, and the text makes {own.shape[1]} of {own.shape[2]}. "
            f"{cure}"
        )
    common = normalize(empty.float(), dim=-1)
    one, other = (
        t - (t * common).sum(dim=-1, keepdim=True) * common for t in (given.to(common), own.float())
    )
    if word := misplaced_word(one, other, layout):
        raise FrapError(
            f'conditioning does not fit the text: it holds something else where "{word}" should '
            f"be. {cure}"
        )


def misplaced_word(found: Tensor, expected: Tensor, layout: Layout) -> str | None:
    """The first object or modifier whose place holds another word, or a neighbour moved along."""
    likeness = normalize(found.float(), dim=-1) @ normalize(expected.float(), dim=-1).mT
    least = (likeness.amax(dim=-1) - NEAR_TIE).clamp(min=MIN_LIKENESS)
    wrong = (likeness.diagonal(dim1=-2, dim2=-1) < least).any(dim=0).tolist()
    return next((w.text for w in layout.words if any(wrong[p] for p in w.positions)), None)


def require_parsed(positive: list[Any]) -> None:
    if not any(KEY in extras for _, extras in positive):
        raise FrapError(
            "The positive prompt was never parsed. Replace its CLIP Text Encode with FRAP Parse "
            "Prompt. In a Conditioning (Concat) or (Average), the parsed prompt must go to "
            "conditioning_to."
        )

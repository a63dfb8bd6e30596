"""Check that another node's conditioning encodes the text that FRAP Parse Prompt was given."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ....frap_core.errors import FrapError
from .conditioning import KEY, Mark, misplaced_word

_ADAPTER_TOKENS = "t5xxl_ids"


def require_same_text(given: list[Any], own: list[Any]) -> None:
    """In the entry `given`, each object and modifier must look as it does in the entry `own`."""
    (embedding, extras), mark = given, own[1][KEY]
    if embedding.shape[1:] != mark.embedding.shape[1:]:
        raise _misfit(
            f"it has {embedding.shape[1]} tokens of {embedding.shape[2]} channels, and the text "
            f"makes {mark.embedding.shape[1]} of {mark.embedding.shape[2]}"
        )
    if (ids := own[1].get(_ADAPTER_TOKENS)) is not None:  # Anima's entries list their tokens
        if not torch.equal(ids, extras.get(_ADAPTER_TOKENS, ids[:0])):
            raise _misfit("it holds other words")
    elif word := misplaced_word(*_comparable(embedding, mark), mark.layout):
        raise _misfit(f'it holds something else where "{word}" should be')


def _comparable(given: Tensor, mark: Mark) -> tuple[Tensor, Tensor]:
    """Both embeddings, leaving aside what no text would give."""
    own = mark.embedding.float()
    common = normalize(torch.zeros_like(own) if mark.empty is None else mark.empty.float(), dim=-1)
    one, other = (t - (t * common).sum(dim=-1, keepdim=True) * common for t in (given.to(own), own))
    return one, other


def _misfit(how: str) -> FrapError:
    return FrapError(
        f"conditioning does not fit the text: {how}. Give both nodes the same text and CLIP, or "
        "disconnect conditioning."
    )

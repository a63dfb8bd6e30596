"""The empty prompt's embedding, which a weighted CLIP token moves away from."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from comfy.sd import CLIP
from torch import Tensor

from .tokens import Tokenized

_ENCODED: WeakKeyDictionary[CLIP, tuple[object, dict[float | None, Tensor]]] = WeakKeyDictionary()
"""For each CLIP, its state when it last encoded the empty prompt, and what it made."""


def empty_for(clip: CLIP, source: Tokenized, start: float | None) -> Tensor | None:
    """One for each chunk of `source`. `start` says which keyframe of scheduled hooks is meant."""
    if len(source.sections) != 1 or source.sections[0][0].key not in ("g", "l", "h"):
        return None
    state = (clip.patcher.patches_uuid, clip.patcher.forced_hooks, clip.layer_idx)
    if clip not in _ENCODED or _ENCODED[clip][0] != state:
        _ENCODED[clip] = state, {}
    known = _ENCODED[clip][1]
    if start not in known:
        # Plain lists carry no text, so this encoding gets no mark.
        tokens = {key: list(chunks) for key, chunks in clip.tokenize("").items()}
        if start is None:
            known[start] = clip.encode_from_tokens(tokens)
        else:
            entries = clip.encode_from_tokens_scheduled(tokens, show_pbar=False)
            known |= {extras["clip_start_percent"]: embedding for embedding, extras in entries}
    return known[start].repeat(1, min(len(stream.chunks) for stream in source.sections[0]), 1)

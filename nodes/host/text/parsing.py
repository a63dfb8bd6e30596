"""Encode a text as ComfyUI does, and leave a mark on the result."""

from __future__ import annotations

import copy
import functools
import logging
from dataclasses import replace
from typing import Any

from comfy.model_management import InterruptProcessingException
from comfy.sd import CLIP
from torch import Tensor

from ....frap_core.prompt import LANGUAGE_MODELS
from .conditioning import KEY, Mark, new_mark
from .empty import empty_for
from .same_text import require_same_text
from .streams import Chunks, Tokens, with_text
from .tokens import Tokenized, tokenize

_KEYFRAME = "clip_start_percent"


def parse(
    clip: CLIP, text: str, objects: str, language_model: str, given: list[Any] | None = None
) -> tuple[list[Any], Mark]:
    """CLIP Text Encode's output, or else `given`, with a mark on each entry; and the first mark.

    Raises FrapError at once if the text cannot be read.
    """
    tokens = tokenize(clip, text)
    entries = clip.encode_from_tokens_scheduled(tokens)
    source = Tokenized.of(clip, tokens, objects, language_model, entries[0][0].shape[1])
    _ = source.reading
    for embedding, extras in entries:
        extras[KEY] = Mark(source, embedding, empty_for(clip, source, extras.get(_KEYFRAME)))
    mark = entries[0][1][KEY]
    if given is None:
        return entries, mark
    require_same_text(clip, tokens, given, entries)
    return [[own, {**extras, KEY: replace(mark, embedding=own)}] for own, extras in given], mark


def parsing_clip(clip: CLIP, objects: str) -> CLIP:
    """A clone of `clip` that marks all that it encodes, as do its own clones."""
    return _as_parsing(clip.clone(), objects) if hasattr(clip, "clone") else clip


class _Parsing:
    """Comes before a CLIP's own class. Nothing is parsed here, so no text can make it fail."""

    frap_objects: str

    def clone(self, *args: Any, **kwargs: Any) -> CLIP:
        return _as_parsing(self._stock().clone(*args, **kwargs), self.frap_objects)

    def tokenize(self, text: str, *args: Any, **kwargs: Any) -> Tokens:
        tokens = self._stock().tokenize(text, *args, **kwargs)
        return with_text(tokens, text) if isinstance(text, str) else tokens

    def encode_from_tokens(self, tokens: Tokens, *args: Any, **kwargs: Any) -> Any:
        result = self._stock().encode_from_tokens(tokens, *args, **kwargs)
        if isinstance(result, dict):
            self._mark(tokens, result["cond"], result)
        else:
            self._mark(tokens, result[0] if isinstance(result, tuple) else result, {})
        return result

    def encode_from_tokens_scheduled(self, tokens: Tokens, *args: Any, **kwargs: Any) -> list[Any]:
        entries: list[Any] = self._stock().encode_from_tokens_scheduled(tokens, *args, **kwargs)
        for embedding, extras in entries:
            if KEY not in extras:
                self._mark(tokens, embedding, extras)
        return entries

    def _stock(self) -> CLIP:
        return super()

    def _mark(self, tokens: Tokens, embedding: Tensor, extras: dict[str, Any]) -> None:
        if not (isinstance(tokens, dict) and any(isinstance(t, Chunks) for t in tokens.values())):
            return
        try:
            length = embedding.shape[1]
            source = Tokenized.of(self, tokens, self.frap_objects, LANGUAGE_MODELS[0], length)
            empty = empty_for(self, source, extras.get(_KEYFRAME))
            extras[KEY] = new_mark(source, embedding, empty)
        except InterruptProcessingException:
            raise
        except Exception:  # another pack's encoder must work as it does without FRAP
            logging.exception("FRAP cannot follow this text encoder, and leaves its output alone.")


def _as_parsing(clip: CLIP, objects: str) -> CLIP:
    clip = copy.copy(clip)  # another pack's `clone` may return the original
    if not isinstance(clip, _Parsing):
        stock: type = type(clip)
        clip.__class__ = _parsing_class(stock)
    clip.frap_objects = objects
    return clip


@functools.cache
def _parsing_class(stock: type) -> type:
    return type(stock.__name__, (_Parsing, stock), {})

"""Swapping a prompt's embedding for a weighted one, beside patches that change it too."""

from __future__ import annotations

from comfy.utils import repeat_to_batch_size
from torch import Tensor

from ....frap_core.errors import FrapError
from ..text import misplaced_word
from .prompts import KEY, TEXT, Entry, with_text

UNWEIGHTED = "frap_unweighted"
WEIGHTED = "frap_weighted"
"""A weighted entry keeps the text that it came with, and the parsed prompt at its weights."""


def weighted(entry: Entry, text: Tensor) -> Entry:
    """A prompt's entry with its weighted text, plus what a patch has added to the plain text."""
    plain, came = entry[KEY].text, entry.get(UNWEIGHTED, entry["model_conds"][TEXT].cond)
    entry = {**entry, UNWEIGHTED: came, WEIGHTED: text}
    if came is plain:
        return with_text(entry, text)
    if came.shape[1:] != plain.shape[1:]:
        raise _replaced("with one of another length")
    came, plain = (repeat_to_batch_size(t, len(text)).to(text) for t in (came, plain))
    return with_text(entry, came + (text - plain))


def require_words_in_place(entry: Entry, text: Tensor) -> None:
    """`text` is what reaches the network in the rows of a prompt's entry."""
    prompt = entry[KEY]
    expected = repeat_to_batch_size(entry.get(WEIGHTED, prompt.text), len(text))
    found = text[:, : expected.shape[1]].to(expected.device)
    if found.shape != expected.shape or text.shape[1] % expected.shape[1]:
        raise _replaced("with one of another length")
    if word := misplaced_word(found[:, prompt.start :], expected[:, prompt.start :], prompt.layout):
        raise _replaced(f'and "{word}" is no longer in its place')


def _replaced(how: str) -> FrapError:
    return FrapError(
        f"A model patch replaces the prompt's embedding while sampling, {how}, so FRAP cannot tell "
        f"where its words are. Bypass that patch, or FRAP."
    )

"""CLIP's tokenizer: lower-case pieces in chunks of 77. SD1.x, SD2.x, SDXL and SD3 use it."""

from __future__ import annotations

from ....frap_core.errors import FrapError
from ....frap_core.layout import Layout
from ....frap_core.prompt import Prompt
from ....frap_core.prompt.alignment import Alignment, align_clip
from .streams import Stream


def align(prompt: Prompt, stream: Stream, chat: bool) -> Alignment:
    return align_clip(prompt, _strings(stream), len(stream.chunks[0]))


def require_in_step(one: Stream, other: Stream, layout: Layout) -> None:
    """Two encoders that are joined along the channels must have each word in the same place."""
    ours, theirs = _strings(one), _strings(other)
    positions = (i for word in layout.words for i in word.positions if i < len(ours))
    if any(theirs[i : i + 1] != [ours[i]] for i in positions):
        raise FrapError(
            "An embedding in the prompt fits only one of SDXL's two text encoders, so the words "
            "after it are in different places in each. It was probably made for SD1.x: remove "
            "it, or move it to the end of the prompt."
        )


def _strings(stream: Stream) -> list[str | None]:
    return [stream.tokenizer.inv_vocab.get(slot) for chunk in stream.chunks for slot in chunk]

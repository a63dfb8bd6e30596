"""Byte-level BPE, the tokenizer of Qwen and Mistral. It spells any text, weights included."""

from __future__ import annotations

from ....frap_core.prompt import Prompt
from ....frap_core.prompt.alignment import Alignment, Token, byte_level
from ....frap_core.prompt.alignment_exact import align_exactly
from .streams import Stream


def align(prompt: Prompt, stream: Stream, chat: bool) -> Alignment:
    tokens = stream.tokens(lambda piece: Token("text", byte_level(piece)))
    return align_exactly(prompt, list(tokens), chat=chat)

"""SentencePiece, the tokenizer of T5, UMT5 and Gemma.

A character that the vocabulary lacks is spelled byte by byte, or in T5 becomes <unk>.
"""

from __future__ import annotations

import functools
import re

from ....frap_core.prompt import Prompt
from ....frap_core.prompt.alignment import Alignment, Token
from ....frap_core.prompt.alignment_exact import align_exactly
from .streams import Stream

_BYTE = re.compile(r"<0x([0-9A-F]{2})>")


def align(prompt: Prompt, stream: Stream, chat: bool) -> Alignment:
    own = stream.tokenizer

    @functools.cache
    def respell(word: str) -> str:
        ids = own.tokenizer(word)["input_ids"]
        ids = ids[own.tokens_start : -1 if own.tokenizer_adds_end_token else None]
        return b"".join(_token(own.inv_vocab[i]).spelling for i in ids).decode(errors="ignore")

    return align_exactly(prompt, list(stream.tokens(_token)), respell, chat)


def _token(piece: str) -> Token:
    if piece == "<unk>":
        return Token("text", name="unk")
    if byte := _BYTE.fullmatch(piece):
        return Token("text", bytes.fromhex(byte[1]))
    return Token("text", piece.replace("\u2581", " ").encode())

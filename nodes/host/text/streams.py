"""One encoder's tokens, with the text that they were made of."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

from comfy.sd import CLIP
from comfy.sd1_clip import SDTokenizer
from torch import Tensor

from ....frap_core.prompt.alignment import Token

Tokens = dict[str, Any]
"""What `CLIP.tokenize` returns: for each encoder's key, chunks of (token, weight)."""
Slot = int | Literal["embedding", "image"]
"""A token's id, or what stands in place of one. An image fills many positions."""


class Chunks(list[Any]):
    """An encoder's chunks, which remember their text while a node mixes them with another's."""

    text: str


def with_text(tokens: Tokens, text: str) -> Tokens:
    """The same tokens, each encoder's knowing that it was made of `text`."""
    for key, chunks in tokens.items() if isinstance(tokens, dict) else ():
        if isinstance(chunks, list):
            tokens[key] = Chunks(chunks)
            tokens[key].text = text
    return tokens


@dataclass(frozen=True)
class Stream:
    """What one encoder was given. It holds the tokenizer, and none of the encoder's weights."""

    key: str
    text: str | None
    """None where a node made the tokens by itself."""
    chunks: tuple[tuple[Slot, ...], ...]
    tokenizer: SDTokenizer

    @classmethod
    def of(cls, clip: CLIP, tokens: Tokens, key: str) -> Stream:
        encoder = part(clip.cond_stage_model, key)
        tokenizer = part(clip.tokenizer, key)
        chunks = []
        for chunk in tokens[key]:
            # The encoder leaves out vectors of another width, closes the gap and pads the chunk.
            kept = [_slot(token) for token, *_ in chunk if _fits(token, encoder)]
            chunks.append((*kept, *[tokenizer.pad_token] * (len(chunk) - len(kept))))
        return cls(key, getattr(tokens[key], "text", None), tuple(chunks), tokenizer)

    def tokens(self, spell: Callable[[str], Token]) -> Iterator[Token]:
        """Each slot's token. `spell` turns a string of the vocabulary into one."""
        own = self.tokenizer
        for chunk in self.chunks:
            filled = [i for i, slot in enumerate(chunk) if slot != own.pad_token]
            for i, slot in enumerate(chunk):
                if not (filled and filled[0] <= i <= filled[-1]):
                    yield Token("pad")
                elif i == filled[0] and slot == own.start_token:
                    yield Token("start")
                elif i == filled[-1] and slot == own.end_token:
                    yield Token("end")
                elif isinstance(slot, str):
                    yield Token("text" if slot == "embedding" else "template", name=slot)
                else:
                    yield spell(own.inv_vocab.get(slot, ""))


def part(owner: object, key: str) -> Any:
    """The tokenizer or encoder that ComfyUI keeps for a key, or None."""
    return getattr(owner, f"clip_{key}", getattr(owner, key, None))


def _fits(token: object, encoder: Any) -> bool:
    if not isinstance(token, Tensor):
        return True
    return bool(token.shape[-1] == encoder.transformer.get_input_embeddings().embedding_dim)


def _slot(token: object) -> Slot:
    if isinstance(token, Integral):
        return int(token)
    return "embedding" if isinstance(token, Tensor) else "image"

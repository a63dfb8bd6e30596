"""Find the tokens that spell each piece of a prompt, from the tokenizer's own output.

CLIP's tokenizers differ in how they clean text (case, accents, quotes, control characters), so
the prompt and the tokens are both reduced to what all of them keep, and then walked in step.
"""

from __future__ import annotations

import codecs
import functools
import unicodedata
from collections.abc import Iterator, Sequence

from ..layout import Kind
from .syntax import Prompt, Term

START, END = "<|startoftext|>", "<|endoftext|>"

Tokens = Sequence[str | None]
"""A CLIP tokenizer's strings, chunk after chunk. None stands for an embedding's vector."""

# Byte-level BPE writes a printable byte as itself and the others as characters from 256 up.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + i): byte for i, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}


class Alignment:
    """Each position's label and kind, and the positions of each term of the prompt."""

    def __init__(self, prompt: Prompt, tokens: Tokens, chunk: int | None = None) -> None:
        chunk = chunk or len(tokens) or 1
        chunks = (tokens[i : i + chunk] for i in range(0, len(tokens), chunk))
        self.kinds: tuple[Kind, ...] = tuple(kind for part in chunks for kind in _kinds(part))
        labels = ["" if kind == "text" else f"<{kind}>" for kind in self.kinds]
        spelled: list[str] = []
        sources: list[tuple[int, ...]] = []
        for character, positions in _characters(tokens, self.kinds):
            for position in positions:
                labels[position] += character
            spelled += skeleton(character)
            sources += [positions] * len(skeleton(character))
        self.labels = tuple(label or "<embedding>" for label in labels)
        self._found = tuple(_walk(prompt, "".join(spelled), sources))

    def positions(self, term: Term) -> tuple[int, ...]:
        """A term's tokens. There are none if the tokenizer dropped it or cut it off."""
        found = [position for piece in self._found[term.start : term.stop] for position in piece]
        if not (self._found[term.start] and self._found[term.stop - 1]):
            return ()
        return tuple(i for i in range(found[0], found[-1] + 1) if self.kinds[i] == "text")


@functools.lru_cache(maxsize=4096)
def skeleton(text: str) -> str:
    """The letters, digits, symbols and colons of a text, caseless, with all accents alike."""
    kept = []
    for character in unicodedata.normalize("NFKD", text):
        category = unicodedata.category(character)
        if category[0] == "M":
            kept.append("\u0301")
        elif category[0] in "LN" or category == "So" or character == ":":
            kept.append(character.casefold())
    return "".join(kept)


def _kinds(chunk: Tokens) -> list[Kind]:
    """Padding repeats the end token or is "!", which the text may hold too: go by position."""
    end = max((i for i, token in enumerate(chunk) if token == END), default=len(chunk))
    while end and chunk[end - 1] == END:
        end -= 1
    return [
        "start" if i == 0 else "text" if i < end else "end" if i == end else "pad"
        for i in range(len(chunk))
    ]


def _characters(tokens: Tokens, kinds: Sequence[Kind]) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Each character that the tokens spell, with the tokens that hold its bytes."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    holders: dict[int, None] = {}
    for position, token in enumerate(tokens):
        if token is None or kinds[position] != "text":
            continue
        for symbol in token.removesuffix("</w>"):
            holders[position] = None
            if characters := decoder.decode(bytes([_BYTES[symbol]])):
                yield characters, tuple(holders)
                holders.clear()


def _walk(
    prompt: Prompt, spelled: str, sources: Sequence[tuple[int, ...]]
) -> Iterator[tuple[int, ...]]:
    """Each piece's positions. Syntax is passed over where the tokens do not spell it."""
    at = slack = 0
    for piece in prompt.pieces:
        key = skeleton(piece.text)
        # After a word that the tokenizer rewrote, the next one may start a little further on.
        reach = slack if piece.kind == "word" else 0
        start = spelled.find(key, at, at + reach + len(key))
        while start > at and sources[start] == sources[start - 1]:
            start = spelled.find(key, start + 1, at + reach + len(key))
        if key and start >= 0:
            at, slack = start + len(key), 0
            yield tuple(position for source in sources[start:at] for position in source)
        else:
            slack += len(key) if piece.kind in ("word", "mark") else 0
            yield ()

"""Find the tokens that spell each piece of a prompt, from the tokenizer's own output.

Tokenizers differ in how they clean text (case, accents, quotes, control characters), so
the prompt and the tokens are both reduced to what all of them keep, and then walked in step.
"""

from __future__ import annotations

import codecs
import functools
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..layout import Kind
from .syntax import Prompt, Term

START, END = "<|startoftext|>", "<|endoftext|>"

Tokens = Sequence[str | None]
"""A CLIP tokenizer's strings, chunk after chunk. None stands for an embedding's vector."""
Found = tuple[tuple[int, ...], ...]
"""The positions of each piece of a prompt."""
Character = tuple[str, tuple[int, ...]]
"""A character, and the positions of the tokens that hold it."""

# Byte-level BPE writes a printable byte as itself and the others as characters from 256 up.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {chr(byte): bytes([byte]) for byte in _PRINTABLE} | {
    chr(256 + i): bytes([byte]) for i, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}


class Token(NamedTuple):
    """One position of an encoder's output."""

    kind: Kind
    spelling: bytes = b""
    name: str = ""
    """The label of a token that spells nothing, where its kind does not say enough."""


@dataclass(frozen=True)
class Alignment:
    """Each position's label and kind, and the positions of each term of the prompt."""

    labels: tuple[str, ...] = ()
    kinds: tuple[Kind, ...] = ()
    copies: tuple[Found, ...] = ()
    """Each piece's positions, once for each time that the prompt is encoded: twice in SD3."""

    def positions(self, term: Term) -> tuple[int, ...]:
        """A term's tokens. There are none if the tokenizer dropped it or cut it off."""
        ends = ((found[term.start], found[term.stop - 1]) for found in self.copies)
        spans = (range(first[0], last[-1] + 1) for first, last in ends if first and last)
        return tuple(i for span in spans for i in span if self.kinds[i] == "text")

    def then(self, other: Alignment) -> Alignment:
        """This alignment's positions, followed by another's."""
        copies = self.copies + other._moved(len(self.kinds))
        return Alignment(self.labels + other.labels, self.kinds + other.kinds, copies)

    def without_first(self, count: int) -> Alignment:
        """The alignment once an encoder has cut off positions that hold none of the prompt."""
        return Alignment(self.labels[count:], self.kinds[count:], self._moved(-count))

    def _moved(self, by: int) -> tuple[Found, ...]:
        return tuple(tuple(tuple(i + by for i in own) for own in found) for found in self.copies)


def align_clip(prompt: Prompt, strings: Tokens, chunk: int | None = None) -> Alignment:
    """Align a prompt with CLIP's token strings, which come in chunks of length `chunk`."""
    chunk = chunk or len(strings) or 1
    kinds = [kind for i in range(0, len(strings), chunk) for kind in _kinds(strings[i : i + chunk])]
    tokens = [
        Token(kind, byte_level(string.removesuffix("</w>")) if string and kind == "text" else b"")
        for string, kind in zip(strings, kinds, strict=True)
    ]
    found = tuple(_walk(prompt, *reduced(characters(tokens))))
    return Alignment(labels(tokens), tuple(kinds), (found,))


def byte_level(string: str) -> bytes:
    """The bytes that a byte-level BPE token stands for."""
    return b"".join(_BYTES.get(symbol) or symbol.encode() for symbol in string)


def characters(tokens: Sequence[Token]) -> Iterator[Character]:
    """Each character that the tokens spell, with the tokens that hold its bytes."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    holders: dict[int, None] = {}
    for position, token in enumerate(tokens):
        for byte in token.spelling:
            holders[position] = None
            if decoded := decoder.decode(bytes([byte])):
                yield from ((character, tuple(holders)) for character in decoded)
                holders.clear()


def labels(tokens: Sequence[Token]) -> tuple[str, ...]:
    """What each token spells, a split character whole, or else its name in angle brackets."""
    spelled = [""] * len(tokens)
    for character, positions in characters(tokens):
        for position in positions:
            spelled[position] += character
    names = (t.name or ("embedding" if t.kind == "text" else t.kind) for t in tokens)
    return tuple(
        text.strip() or ("\u2423" if text else f"<{name}>")
        for text, name in zip(spelled, names, strict=True)
    )


def reduced(spelled: Iterable[Character]) -> tuple[str, list[tuple[int, ...]]]:
    """The skeleton of what tokens spell, and the tokens behind each of its characters."""
    kept = [(part, positions) for character, positions in spelled for part in skeleton(character)]
    return "".join(part for part, _ in kept), [positions for _, positions in kept]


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

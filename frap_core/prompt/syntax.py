"""Cut a prompt into words, punctuation and ComfyUI's syntax, keeping each piece's place."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..errors import FrapError
from ..layout import Role

MAX_CHARACTERS = 20_000
MAX_NESTING = 100
MAX_TERM = 16
"""The most words, or Chinese characters, in one term."""

MANY = 0
"""The `Entry.number` of an object that is not to be counted."""

PieceKind = Literal["word", "mark", "space", "weight", "directive"]

_BRACKET = re.compile(r"(?<!\\)[()]")
_DIRECTIVE = re.compile(
    r"""(?<!\S)embedding:\s*[^\s<\[]*(?P<tail>\S*)  # ComfyUI takes all up to a space as the name
      | embedding:[^\s,]*
      | <\w+:[^<>\n]*>                              # <lora:name:0.8>
      | <\|\w+\|>                                   # a tokenizer's own marker, typed out
      | (?<![^\W_])BREAK(?![^\W_])""",
    re.VERBOSE,
)
_PIECE = re.compile(r"(?P<word>a[am]*(?:-+a[am]*)*|cm*)|(?P<space> +)|(?P<mark>.)")
_TYPED_NEWLINE = re.compile(r"(?:\\r)?\\n")
_HYPHENS = ("-", "\u2010", "\u2011")
SOFT_HYPHEN = "\u00ad"
_HYPHENATED = re.compile(rf"w(?:-w){{0,{MAX_TERM - 1}}}")
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HALFWIDTH", "HANGUL", "THAI", "LAO", "KHMER", "MYANM")


@dataclass(frozen=True)
class Piece:
    """A stretch of the prompt. A "weight" is a bracket or its number, which is never encoded."""

    text: str
    kind: PieceKind
    weight: float = 1.0


class Term(NamedTuple):
    """A run of pieces that is named as one word, such as "cat" or "t-shirt"."""

    start: int
    stop: int


class Entry(NamedTuple):
    """An object and its modifiers, before they are aligned to tokens."""

    noun: Term
    modifiers: tuple[Term, ...] = ()
    push: float = 1.0
    role: Role | None = None
    """This and the rest are what the user stated, in place of what the prompt says."""
    owner: Term | None = None
    number: int | None = None


class Prompt:
    """A prompt as consecutive pieces. Text that cannot be used is refused here, at once."""

    def __init__(self, text: str) -> None:
        check_length(text, "The prompt")
        self.pieces = tuple(_weighted(text, 1.0, 0))
        self.words = tuple(self._words())

    def spell(self, term: Term) -> str:
        """A term's words in lower case, joined as typed by a hyphen or nothing, else by a space."""
        pieces = self.pieces[term.start : term.stop]
        kept = (p.text if p.kind == "word" else "-" if p.text in _HYPHENS else " " for p in pieces)
        return " ".join("".join(kept).replace(SOFT_HYPHEN, "").lower().split())

    def weight(self, term: Term) -> float:
        """The lowest weight that the user gave to any part of a term."""
        return min(p.weight for p in self.pieces[term.start : term.stop] if p.kind == "word")

    def _words(self) -> Iterator[Term]:
        code = "".join(
            "w" if piece.kind == "word" else "-" if piece.text in _HYPHENS else " "
            for piece in self.pieces
        )
        return (Term(*match.span()) for match in _HYPHENATED.finditer(code))


def check_length(text: str, name: str) -> None:
    """Refuse text past the limit."""
    if len(text) > MAX_CHARACTERS:
        raise FrapError(
            f"{name} has {len(text):,} characters, and FRAP reads at most {MAX_CHARACTERS:,}. "
            "Shorten it."
        )


def plain_pieces(text: str, weight: float = 1.0) -> Iterator[Piece]:
    """The words, spaces and marks of text that holds no syntax."""
    spaced = _TYPED_NEWLINE.sub(lambda match: " " * len(match[0]), text)
    for match in _PIECE.finditer("".join(map(_character_class, spaced))):
        kind: PieceKind = "word" if match["word"] else "space" if match["space"] else "mark"
        yield Piece(text[match.start() : match.end()], kind, weight)


@functools.lru_cache(maxsize=4096)
def _character_class(character: str) -> str:
    """One of "a" (runs on into a word), "c" (a word by itself: emoji, Chinese), "m" (accent),
    "-" (soft hyphen), " " and "." (any other mark)."""
    category = unicodedata.category(character)
    if character.isspace():
        return " "
    if character == SOFT_HYPHEN:
        return "-"
    if category[0] == "M":
        return "m"
    if category[0] in "LN":
        return "c" if unicodedata.name(character, "").startswith(_UNSPACED) else "a"
    return "c" if category == "So" else "."


def _weighted(text: str, weight: float, depth: int) -> Iterator[Piece]:
    """ComfyUI's rule: brackets multiply the weight by 1.1, and a number in them replaces it."""
    if depth > MAX_NESTING:
        raise FrapError(f"The prompt nests brackets more than {MAX_NESTING} deep. Remove some.")
    for part in _top_level(text):
        if not (part[0] == "(" and part[-1] == ")" and not part.endswith("\\)")):
            yield from _segment(part, weight)
            continue
        inner, colon, number = part[1:-1].rpartition(":")
        stated = _number(number) if inner else None
        yield Piece("(", "weight")
        if stated is None:
            yield from _weighted(part[1:-1], weight * 1.1, depth + 1)
        else:
            yield from _weighted(inner, stated, depth + 1)
            yield Piece(colon + number, "weight")
        yield Piece(")", "weight")


def _top_level(text: str) -> Iterator[str]:
    """Cut around the outermost brackets, with ComfyUI's reading of unbalanced ones."""
    cuts, level = [0], 0
    for bracket in _BRACKET.finditer(text):
        opens = bracket[0] == "("
        if opens and level == 0:
            cuts.append(bracket.start())
        level += 1 if opens else -1
        if not opens and level == 0:
            cuts.append(bracket.end())
    return (text[a:b] for a, b in zip(cuts, [*cuts[1:], len(text)], strict=True) if a < b)


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _segment(text: str, weight: float) -> Iterator[Piece]:
    done = 0
    for match in _DIRECTIVE.finditer(text):
        yield from plain_pieces(text[done : match.start()], weight)
        # Newer hosts end an embedding's name at "<" or "[", so the tail may be encoded or not.
        tail = match["tail"] or ""
        for part in filter(None, (match[0].removesuffix(tail), tail)):
            yield Piece(part, "directive", weight)
        done = match.end()
    yield from plain_pieces(text[done:], weight)

"""A prompt cut up for display, with the objects that each word names or describes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from .alignment import Alignment
from .names import Names
from .syntax import Entry, Prompt, Term


@dataclass(frozen=True)
class Span:
    """A piece of the prompt as typed, for display."""

    text: str
    ref: str | None = None
    """The word's name in the objects syntax, such as "cat#2". None for punctuation and syntax."""
    subject: int | None = None
    """The index in `Layout.subjects` of the object that the word names or describes."""
    role: Literal["noun", "modifier"] | None = None
    subjects: tuple[int, ...] = ()
    """Every object that the word names or describes, `subject` first."""


def spans(
    prompt: Prompt, entries: Sequence[Entry], alignment: Alignment, names: Names
) -> Iterator[Span]:
    """Where terms overlap, a noun wins over a modifier, and both over a word with no role."""
    claims = {entry.noun: [i] for i, entry in enumerate(entries)}
    nouns = set(claims)
    for i, entry in enumerate(entries):
        for term in entry.modifiers:
            claims.setdefault(term, []).append(i)
    parts = (Term(i, i + 1) for i, piece in enumerate(prompt.pieces) if piece.kind == "word")
    found = {i: Span(piece.text) for i, piece in enumerate(prompt.pieces)}
    free = set(found)
    for term in (*claims, *prompt.words, *parts):
        if free.issuperset(range(*term)) and alignment.positions(term):
            free.difference_update(range(*term))
            text, ref = "".join(found.pop(i).text for i in range(*term)), names.ref(term)
            if objects := tuple(claims.get(term, ())):
                found[term.start] = Span(
                    text, ref, objects[0], "noun" if term in nouns else "modifier", objects
                )
            else:
                found[term.start] = Span(text, ref)
    return (found[i] for i in sorted(found))

"""Read a prompt: its objects, where their tokens are, and what to tell the user."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..errors import FrapError
from ..layout import Layout, Object, Word
from .alignment import Alignment, Tokens, align_clip
from .language_model import LANGUAGE_MODELS
from .negation import negated
from .objects import NO_OBJECTS, Names
from .parser import find_objects
from .sentences import sentences
from .syntax import Entry, Prompt, Term

Role = Literal["noun", "modifier"]


@dataclass(frozen=True)
class Span:
    """A piece of the prompt as typed, for display."""

    text: str
    ref: str | None = None
    """The word's name in the objects syntax, such as "cat#2". None for punctuation and syntax."""
    subject: int | None = None
    """The index in `Layout.subjects` of the object that the word names or describes."""
    role: Role | None = None


@dataclass(frozen=True)
class Reading:
    """What FRAP understood of a prompt."""

    layout: Layout
    objects: str
    """The subjects in the objects syntax. Typed back in, it gives the same subjects."""
    notes: tuple[str, ...]
    spans: tuple[Span, ...]
    """Consecutive pieces whose texts join up to the whole prompt."""


def read(
    text: str | Prompt,
    tokens: Tokens | Alignment,
    objects: str = "",
    language_model: str = LANGUAGE_MODELS[0],
    folders: Sequence[Path] = (),
    chunk: int | None = None,
) -> Reading:
    """Read `text`, whose CLIP token strings are `tokens`, with start, end and any padding.

    Empty `objects` are found with spaCy's `language_model`, which is looked for among the
    installed packages, then in `folders`, and is otherwise downloaded into the first folder.
    `chunk` is the length of each chunk, where `tokens` holds several. For another tokenizer than
    CLIP's, `tokens` is the prompt's `Alignment`.
    """
    prompt = Prompt(text) if isinstance(text, str) else text
    alignment = tokens if isinstance(tokens, Alignment) else align_clip(prompt, tokens, chunk)
    names = Names(prompt)
    parts = sentences(prompt)
    held = negated(parts) | {word for word in prompt.words if prompt.weight(word) < 1}
    notes: list[str] = []
    if typed := bool(objects.strip()):
        entries = names.read(objects)
        _check_encoded(entries, alignment, names)
    else:
        entries, notes = find_objects(prompt, parts, held, language_model, tuple(folders))
        entries = _encoded(entries, alignment)
    if not entries and not notes:
        notes.append(
            f"objects is {NO_OBJECTS}, so FRAP leaves this prompt alone."
            if typed
            else "No objects were found in the prompt. Type them into objects, one a line."
        )
    written = names.write(entries) or (NO_OBJECTS if typed else "")
    spans = tuple(_spans(prompt, entries, alignment, names))
    return Reading(_layout(prompt, entries, held, alignment), written, tuple(notes), spans)


def _check_encoded(entries: Sequence[Entry], alignment: Alignment, names: Names) -> None:
    for term in (term for noun, modifiers in entries for term in (noun, *modifiers)):
        if not alignment.positions(term):
            raise FrapError(
                f'"{names.ref(term)}" in objects never reaches the text encoder: the tokenizer '
                "dropped it or cut it off. Take it out of objects, or reword the prompt."
            )


def _encoded(entries: Sequence[Entry], alignment: Alignment) -> list[Entry]:
    return [
        Entry(noun, tuple(filter(alignment.positions, modifiers)))
        for noun, modifiers in entries
        if alignment.positions(noun)
    ]


def _layout(
    prompt: Prompt, entries: Sequence[Entry], held: set[Term], alignment: Alignment
) -> Layout:
    def word(term: Term) -> Word:
        return Word(prompt.spell(term), alignment.positions(term))

    subjects = tuple(Object(word(noun), tuple(map(word, rest))) for noun, rest in entries)
    named = {i for s in subjects for word in (s.noun, *s.modifiers) for i in word.positions}
    still = {i for term in held for i in alignment.positions(term)}
    return Layout(alignment.labels, alignment.kinds, subjects, frozenset(still - named))


def _spans(
    prompt: Prompt, entries: Sequence[Entry], alignment: Alignment, names: Names
) -> Iterator[Span]:
    """Where terms overlap, a noun wins over a modifier, and both over a word with no role."""
    claims: list[tuple[Term, int | None, Role | None]] = []
    claims += [(entry.noun, i, "noun") for i, entry in enumerate(entries)]
    claims += [(term, i, "modifier") for i, entry in enumerate(entries) for term in entry.modifiers]
    claims += [(term, None, None) for term in prompt.words]
    claims += [
        (Term(i, i + 1), None, None) for i, p in enumerate(prompt.pieces) if p.kind == "word"
    ]
    spans = {i: Span(piece.text) for i, piece in enumerate(prompt.pieces)}
    free = set(spans)
    for term, subject, role in claims:
        if free.issuperset(range(*term)) and alignment.positions(term):
            free.difference_update(range(*term))
            text = "".join(spans.pop(i).text for i in range(*term))
            spans[term.start] = Span(text, names.ref(term), subject, role)
    return (spans[i] for i in sorted(spans))

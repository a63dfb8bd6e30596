"""Read a prompt: its objects, where their tokens are, and what to tell the user."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import FrapError
from ..layout import Kind, Layout, Object, Word
from .alignment import Alignment, Tokens, align_clip
from .edits import Edited, contradictions
from .language_model import LANGUAGE_MODELS
from .names import Names
from .objects import NO_OBJECTS, Line, parse, read_list, write
from .parsing.parser import parse as parse_prompt
from .roles.standings import Standing, standings
from .spans import Span, spans
from .syntax import Entry, Prompt, Term

NOT_ENGLISH = (
    "Some or all of the prompt does not read as English or simplified Chinese, and FRAP finds "
    "objects only in those. Type any that are missing into objects, one a line, spelled as in the "
    "prompt."
)
_MOST_NOTED = 3


@dataclass(frozen=True)
class Reading:
    """What FRAP understood of a prompt."""

    layout: Layout
    objects: str
    """The subjects in the objects syntax. Typed back in, it gives the same subjects."""
    notes: tuple[str, ...]
    spans: tuple[Span, ...]
    """Consecutive pieces whose texts join up to the whole prompt."""
    names: tuple[str, ...] = ()
    """Each subject's name in the objects syntax."""
    skipped: tuple[str, ...] = ()
    """The edits whose words this prompt lacks, as typed."""


def read(
    text: str | Prompt,
    tokens: Tokens | Alignment | None,
    objects: str = "",
    language_model: str = LANGUAGE_MODELS[0],
    folders: Sequence[Path] = (),
    chunk: int | None = None,
) -> Reading:
    """Read `text`, whose CLIP token strings are `tokens`, with start, end and any padding.

    Unless `objects` lists them, they are found with spaCy's `language_model`, looked for among the
    installed packages, then in `folders`, and otherwise downloaded into the first folder.
    `chunk` is the length of each chunk, where `tokens` holds several. For another tokenizer than
    CLIP's, `tokens` is the prompt's `Alignment`. With None, each of `Prompt.pieces` is a token.
    """
    prompt = Prompt(text) if isinstance(text, str) else text
    alignment = _aligned(prompt, tokens, chunk)
    names, (listed, edits) = Names(prompt), parse(objects)
    model = language_model if listed is None else None
    words, automatic, refused, known = parse_prompt(prompt, model, tuple(folders))
    notes = [] if known or listed is not None else [NOT_ENGLISH]
    if listed is None:
        start = _encoded(automatic, alignment)
    else:
        _check_encoded(start := read_list(listed, names), alignment, names)
    edited = Edited(start, names, alignment.positions)
    skipped = [line for line in edits if not edited.apply(line)]
    entries = edited.entries
    if not entries and not notes:
        notes.append(_why_empty(listed is not None and not listed, bool(start), bool(automatic)))
    if objects.strip():
        notes += _doubts(list(contradictions(entries, automatic, refused, names)), skipped, names)
    held = refused | {word for word in prompt.words if prompt.weight(word) < 1}
    return Reading(
        _layout(prompt, entries, standings(prompt, words, entries), held, alignment),
        write(entries, names) or (NO_OBJECTS if objects.strip() else ""),
        tuple(notes),
        tuple(spans(prompt, entries, alignment, names)),
        tuple(names.ref(entry.noun) for entry in entries),
        tuple(line.text for line in skipped),
    )


def _aligned(prompt: Prompt, tokens: Tokens | Alignment | None, chunk: int | None) -> Alignment:
    if tokens is None:
        labels = tuple(piece.text.lower() for piece in prompt.pieces)
        found = tuple((i,) if piece.kind == "word" else () for i, piece in enumerate(prompt.pieces))
        kinds: tuple[Kind, ...] = tuple("text" for _ in labels)
        return Alignment(labels, kinds, (found,))
    return tokens if isinstance(tokens, Alignment) else align_clip(prompt, tokens, chunk)


def _why_empty(switched_off: bool, had_some: bool, found_some: bool) -> str:
    if switched_off:
        return f"objects is {NO_OBJECTS}, so FRAP leaves this prompt alone."
    if had_some:
        return 'The "-" lines in objects drop every object, so FRAP leaves this prompt alone.'
    if found_some:
        return "This model's tokenizer drops the prompt's objects. Name them in English."
    return "No objects were found in the prompt. Type them into objects, one a line."


def _doubts(ties: Sequence[str], skipped: Sequence[Line], names: Names) -> Iterator[str]:
    """Notes on what the user typed. An edit for another prompt needs none, but a slip does."""
    for tie in ties[:_MOST_NOTED]:
        yield f"objects ties {tie}. FRAP follows objects: remove the tie if it is out of date."
    if len(ties) > _MOST_NOTED:
        yield f"objects has {len(ties)} ties in all that contradict the prompt."
    for line in skipped[:_MOST_NOTED]:
        if not names.options(line.name.partition("#")[0]) and (
            close := names.close_to(line.name, 0.8)
        ):
            yield f'"{line.text}" in objects was skipped. Did you mean "{close}"?'


def _check_encoded(entries: Sequence[Entry], alignment: Alignment, names: Names) -> None:
    for term in (term for entry in entries for term in (entry.noun, *entry.modifiers)):
        if not alignment.positions(term):
            raise FrapError(
                f'"{names.ref(term)}" in objects never reaches the text encoder: the tokenizer '
                "dropped it or cut it off. Take it out of objects, or reword the prompt."
            )


def _encoded(entries: Sequence[Entry], alignment: Alignment) -> list[Entry]:
    return [
        Entry(entry.noun, tuple(filter(alignment.positions, entry.modifiers)))
        for entry in entries
        if alignment.positions(entry.noun)
    ]


def _layout(
    prompt: Prompt,
    entries: Sequence[Entry],
    roles: Sequence[Standing],
    held: set[Term],
    alignment: Alignment,
) -> Layout:
    def word(term: Term) -> Word:
        return Word(prompt.spell(term), alignment.positions(term))

    subjects = tuple(
        Object(
            word(entry.noun), tuple(map(word, entry.modifiers)), push=entry.push, **role._asdict()
        )
        for entry, role in zip(entries, roles, strict=True)
    )
    named = {i for s in subjects for word in (s.noun, *s.modifiers) for i in word.positions}
    still = {i for term in held for i in alignment.positions(term)}
    return Layout(alignment.labels, alignment.kinds, subjects, frozenset(still - named))

"""Find a prompt's objects and their modifiers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from . import language_model
from .english import english
from .phrases import Phrase, noun_phrases, pronoun_predicate
from .roles import assign_roles
from .sentences import Sentence, Token
from .syntax import Entry, Prompt, Term
from .things import thing

MAIN_SUBJECTS = 6
"""In a crowded prompt, this many objects are moved to the front."""

NOT_ENGLISH = (
    "Some or all of the prompt does not read as English, and FRAP finds objects only in English. "
    "Type the others into objects, one a line, spelled as in the prompt."
)


def find_objects(
    prompt: Prompt,
    sentences: Sequence[Sentence],
    held: set[Term],
    model: str,
    folders: tuple[Path, ...],
) -> tuple[list[Entry], list[str]]:
    """The objects, the main ones first, and notes for the user. `held` words are left out."""
    sentences, foreign = english(sentences)
    if sentences:
        _tag(sentences, model, folders)
    found = [
        (noun, [token for token in modifiers if token.term not in held])
        for noun, modifiers in filter(None, map(thing, _phrases(sentences)))
        if noun.term not in held
    ]
    order = _main_first(prompt, [noun for noun, _ in found])
    entries = [
        Entry(noun.term, tuple(sorted({token.term for token in modifiers})))
        for noun, modifiers in (found[i] for i in order)
    ]
    return entries, [NOT_ENGLISH] if foreign else []


def _tag(sentences: Sequence[Sentence], model: str, folders: tuple[Path, ...]) -> None:
    nlp = language_model.load(model, folders)
    from spacy.tokens import Doc

    docs = (Doc(nlp.vocab, [token.text for token in sentence]) for sentence in sentences)
    for sentence, doc in zip(sentences, nlp.pipe(docs), strict=True):
        for token, tagged in zip(sentence, doc, strict=True):
            token.tag = tagged.tag_
        assign_roles(sentence)


def _phrases(sentences: Sequence[Sentence]) -> list[Phrase]:
    phrases: list[Phrase] = []
    subject = None
    for sentence in sentences:
        found = noun_phrases(sentence)
        if subject and sentence[0].role == "I":
            subject.described += pronoun_predicate(sentence)
        else:
            subject = next(filter(thing, found), None)
        phrases += found
    return phrases


def _main_first(prompt: Prompt, nouns: Sequence[Token]) -> list[int]:
    """Prompt order, except that in a crowd the likeliest subjects move ahead of the rest."""

    def rank(i: int) -> tuple[bool, float, bool, bool]:
        kind, weight = nouns[i].word.kind, prompt.weight(nouns[i].term)
        return i > 0, -weight, kind != "being", kind == "part"

    main = set(sorted(range(len(nouns)), key=rank)[:MAIN_SUBJECTS])
    return sorted(range(len(nouns)), key=lambda i: i not in main)

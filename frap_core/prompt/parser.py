"""Find a prompt's objects and their modifiers."""

from __future__ import annotations

from pathlib import Path

from .language_model import load
from .syntax import Entry, Prompt, Term


def negated(prompt: Prompt) -> list[Term]:
    """The words that follow "no" or "without"."""
    pairs = zip(prompt.words, prompt.words[1:], strict=False)
    return [word for before, word in pairs if prompt.spell(before) in ("no", "without")]


def find_objects(
    prompt: Prompt, language_model: str, folders: tuple[Path, ...]
) -> tuple[list[Entry], list[str]]:
    """The paper's rule: every noun is an object."""
    nlp = load(language_model, folders)
    from spacy.tokens import Doc

    marks = [Term(i, i + 1) for i, piece in enumerate(prompt.pieces) if piece.text in ",."]
    terms = sorted([*prompt.words, *marks])
    doc = nlp(Doc(nlp.vocab, [prompt.spell(term) for term in terms]))
    banned = {*negated(prompt), *(term for term in prompt.words if prompt.weight(term) < 1)}
    links = ("amod", "compound", "nummod")
    return [
        Entry(terms[word.i], tuple(terms[child.i] for child in word.lefts if child.dep_ in links))
        for word in doc
        if word.pos_ in ("NOUN", "PROPN") and word.dep_ not in links and terms[word.i] not in banned
    ], []

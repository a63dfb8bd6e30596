"""Find a prompt's objects and their modifiers, by applying the files of `rules/` in turn."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from .. import language_model
from ..syntax import Entry, Prompt, Term
from .chinese import chinese_objects, chinese_words
from .english import foreign
from .markup import REFUSED, markup
from .patterns import REACH, rules
from .tokens import Token, at, share
from .words import is_other_script, runs, words

TURNED_DOWN = 0.6
"""A word of this weight or less is left out."""
MAIN_OBJECTS = 6
"""In a crowded prompt, this many objects are moved to the front."""

Found = dict[Token, list[Token]]
"""Each object's phrase, and its modifiers."""


class Parse(NamedTuple):
    """What the rules make of a prompt."""

    words: list[Token]
    entries: list[Entry]
    """The objects, the main ones first."""
    refused: set[Term]
    """The words for what is to be absent."""
    known: bool
    """Whether it reads as English or Chinese."""


def parse(prompt: Prompt, model: str | None, folders: tuple[Path, ...] = ()) -> Parse:
    """With no spaCy `model`, the lexicon alone decides."""
    marked = markup(prompt)
    named = chinese_objects(chinese := chinese_words(prompt, marked), marked)
    tokens = words(prompt, marked)
    for token in (others := foreign(tokens)):
        token.features |= {"not-english"}
    if model and any(token.has("open") and token not in others for token in tokens):
        _ask_spacy(tokens, model, folders)
    for question in ("parts", "refusals", "phrases", "modifiers"):
        rules(question).mark(tokens)
    refused = {token.term for token in tokens if token.has("refused")}
    terms = [*prompt.words, *(token.term for token in chinese if token.has("chinese"))]
    refused |= {word for word in terms if marked.get(word.start) == REFUSED}
    unwanted = refused | {word for word in terms if prompt.weight(word) <= TURNED_DOWN}
    found = _merged({noun: named[noun] for noun in named if noun.term not in unwanted})
    found = found | _objects(tokens, unwanted, "apart") or _objects(tokens, unwanted, "loosely")
    entries = [
        Entry(noun.term, tuple(sorted({token.term for token in found[noun]} - unwanted)))
        for noun in _main_first(prompt, sorted(found, key=lambda noun: noun.term))
    ]
    spelled = (prompt.spell(word) for word in prompt.words if word.start not in marked)
    known = bool(chinese) or not (others or any(map(is_other_script, spelled)))
    return Parse(tokens, entries, refused, known)


def _ask_spacy(tokens: Sequence[Token], model: str, folders: tuple[Path, ...]) -> None:
    nlp = language_model.load(model, folders)
    from spacy.tokens import Doc

    sentences = runs(tokens, "stop")
    docs = (Doc(nlp.vocab, [token.text for token in sentence]) for sentence in sentences)
    for sentence, doc in zip(sentences, nlp.pipe(docs), strict=True):
        for token, tagged in zip(sentence, doc, strict=True):
            token.features |= {tagged.tag_}


def _phrases(tokens: Sequence[Token], cut: str) -> Iterator[Token]:
    """The tokens, with each noun phrase as one, which has its other words' features as "has:"."""
    start = 0
    for stop in range(1, len(tokens) + 1):
        if at(tokens, stop).has(cut) or not at(tokens, stop).has("joined"):
            if nouns := [i for i in range(start, stop) if tokens[i].has("noun")]:
                head, before = tokens[nouns[-1]], tokens[start : nouns[-1]]
                more = {f"has:{feature}" for token in before for feature in token.features}
                yield Token(head.text, head.term, head.features | more, before)
                start = nouns[-1] + 1
            yield from tokens[start:stop]
            start = stop


def _objects(tokens: Sequence[Token], unwanted: set[Term], cut: str) -> Found:
    """A word with the feature `cut` starts a new phrase."""
    phrases = list(_phrases(tokens, cut))
    share(phrases, "booru", "being", "part", "garment")
    rules("objects").mark(phrases)
    character = [phrase for phrase in phrases if phrase.has("character")][:1]
    nouns = [phrase for phrase in phrases if phrase.has("object") or phrase in character]
    if not nouns and cut == "loosely":
        nouns = [phrase for phrase in phrases if phrase.has("last-resort")][:1]
    found = {noun: _modifiers(noun.before) for noun in nouns if noun.term not in unwanted}
    for phrase, described in rules("predicates").mark(phrases).items():
        for noun in filter(found.__contains__, described):
            shared = [token for token in phrase.before if token.has("colour", "material")]
            found[noun] += shared if phrase.has("shares") else _modifiers([*phrase.before, phrase])
    rules("repeats").mark(phrases)
    return _merged(found)


def _modifiers(tokens: Sequence[Token]) -> list[Token]:
    return [token for token in tokens if token.has("modifier")]


def _merged(found: Found) -> Found:
    """One entry a thing. "The cat" after "a cat" is the same cat, and adds only what is new."""
    merged: Found = {}
    earlier: dict[str, list[Token]] = defaultdict(list)
    for noun, modifiers in found.items():
        recent = earlier[noun.text][-MAIN_OBJECTS:] if noun.has("known") else []
        if same := next((one for one in reversed(recent) if not _contrast(one, noun)), None):
            said = {token.text for token in merged[same][:REACH]}
            merged[same] += [token for token in modifiers if token.text not in said]
        else:
            merged[noun] = modifiers
            earlier[noun.text].append(noun)
    return merged


def _contrast(*phrases: Token) -> bool:
    """Whether two phrases tell their things apart: "red" and "blue", "his" and "her", or, unless
    the later one "adds" to a description, "old" and "young" or "neon" and "shop"."""
    finer = () if phrases[-1].has("adds") else (("telling",), ("noun",))
    for kind in (("colour",), ('"his"', '"her"', '"its"'), *finer):
        first, second = ({t.text for t in one.before[:REACH] if t.has(*kind)} for one in phrases)
        if first and second and first.isdisjoint(second):
            return True
    return False


def _main_first(prompt: Prompt, nouns: list[Token]) -> list[Token]:
    """Prompt order, except that in a crowd the likeliest subjects move ahead of the rest.

    Those are the first object, what the user weighted up, and people and animals; last come
    parts of a body.
    """

    def rank(noun: Token) -> tuple[bool, float, bool, bool]:
        weight = prompt.weight(noun.term)
        return noun is not nouns[0], -weight, not noun.has("being"), noun.has("part")

    main = set(sorted(nouns, key=rank)[:MAIN_OBJECTS])
    return sorted(nouns, key=lambda noun: noun not in main)

"""Find a prompt's objects and their modifiers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from .. import language_model
from ..grammar.english import english
from ..grammar.phrases import Phrase, noun_phrases
from ..grammar.predicates import describe, pronoun_predicate
from ..grammar.sentences import is_other_script
from ..grammar.tagging import tag
from ..grammar.tokens import Sentence, Token, at
from ..syntax import Entry, Prompt, Term
from .credits import IS_CREDIT, is_commentary, is_names
from .things import thing
from .unlisted import unlisted_subject
from .visibility import Candidate

MAIN_OBJECTS = 6
"""In a crowded prompt, this many objects are moved to the front."""

NOT_ENGLISH = (
    "Some or all of the prompt does not read as English, and FRAP finds objects only in English. "
    "Type any that are missing into objects, one a line, spelled as in the prompt."
)


def find_objects(
    prompt: Prompt,
    sentences: Sequence[Sentence],
    unwanted: set[Term],
    markup: Container[int],
    model: str | None,
    folders: tuple[Path, ...] = (),
) -> tuple[list[Entry], list[str]]:
    """The objects, the main ones first, and notes for the user. `unwanted` words are left out.

    With no `model`, the lexicon alone decides.
    """
    readable = english(sentences)
    if readable and model:
        _ask_spacy(readable, model, folders)
    things, uncredited = _things(readable)
    if name := unlisted_subject(things, uncredited):
        things = sorted([*things, name], key=lambda one: one.noun.term)
    found = _merged([one for one in things if one.noun.term not in unwanted])
    entries = [
        Entry(one.noun.term, tuple(sorted({token.term for token in one.modifiers} - unwanted)))
        for one in _main_first(prompt, found)
    ]
    words = (prompt.spell(word) for word in prompt.words if word.start not in markup)
    scripts = any(map(is_other_script, words))
    return entries, [NOT_ENGLISH] if scripts or len(readable) < len(sentences) else []


def _ask_spacy(sentences: Sequence[Sentence], model: str, folders: tuple[Path, ...]) -> None:
    nlp = language_model.load(model, folders)
    from spacy.tokens import Doc

    docs = (Doc(nlp.vocab, [token.text for token in sentence]) for sentence in sentences)
    for sentence, doc in zip(sentences, nlp.pipe(docs), strict=True):
        for token, tagged in zip(sentence, doc, strict=True):
            token.tag = tagged.tag_


def _things(sentences: Sequence[Sentence]) -> tuple[list[Candidate], list[Phrase]]:
    """Each mention of a thing; and the other phrases, up to where the artists' names begin."""
    things: list[Candidate] = []
    others: list[Phrase] = []
    subject, credited, ever_credited = None, False, False
    for sentence in sentences:
        tag(sentence)
        phrases = describe(noun_phrases(sentence))
        names = is_names(sentence, credited)
        credited = (names and bool(things)) or (bool(phrases) and IS_CREDIT(phrases[-1]))
        found = [None if names else thing(phrase) for phrase in phrases]
        if is_commentary(phrases):
            others += phrases
            continue
        if subject and sentence[0].is_a("pronoun"):
            subject.modifiers.extend(pronoun_predicate(sentence))
        else:
            subject = next(filter(None, found), None)
        things += filter(None, found)
        if not (ever_credited and things):
            missed = (phrase for phrase, one in zip(phrases, found, strict=True) if not one)
            others += (phrase for phrase in missed if not IS_CREDIT(phrase))
        ever_credited |= credited and not names
    return things, others


def _merged(things: Sequence[Candidate]) -> list[Candidate]:
    """One entry a thing. "The cat" after "a cat" is the same cat, and adds only what is new."""
    found: list[Candidate] = []
    mentions: dict[str, list[list[Token]]] = defaultdict(list)
    for one in things:
        known = next(_antecedents(one, mentions[one.noun.text]), None)
        if known is None:
            found.append(one)
            mentions[one.noun.text].append(one.modifiers)
        else:
            known += [token for token in one.modifiers if not _is_stated(token, one.phrase)]
    return found


def _is_stated(token: Token, phrase: Phrase) -> bool:
    return token in phrase.sentence[phrase.start : phrase.stop]


def _antecedents(one: Candidate, earlier: list[list[Token]]) -> Iterator[list[Token]]:
    """The modifiers of each recent mention that a definite phrase may repeat, the latest first."""
    phrase, sentence = one.phrase, one.phrase.sentence
    other = at(sentence, phrase.start + 1).text == "other"
    if other or phrase.determiner not in ("the", "this", "these"):
        return
    if phrase.before.text in ("and", "or") and at(sentence, phrase.start - 2).text == one.noun.text:
        return
    stated = {token.text for token in one.modifiers if _is_stated(token, phrase)}
    for known in reversed(earlier[-MAIN_OBJECTS:]):
        if stated <= {token.text for token in known[:20]}:
            yield known


def _main_first(prompt: Prompt, found: list[Candidate]) -> list[Candidate]:
    """Prompt order, except that in a crowd the likeliest subjects move ahead of the rest.

    Those are the first object, what the user weighted up, and people and animals; last come
    parts of a body.
    """

    def rank(i: int) -> tuple[bool, float, bool, bool]:
        noun = found[i].noun
        return i > 0, -prompt.weight(noun.term), noun.word.kind != "being", noun.word.kind == "part"

    main = set(sorted(range(len(found)), key=rank)[:MAIN_OBJECTS])
    return [found[i] for i in sorted(range(len(found)), key=lambda i: i not in main)]

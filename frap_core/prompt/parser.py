"""Find a prompt's objects and their modifiers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import chain
from pathlib import Path

from . import language_model
from .credits import IS_CREDIT, is_commentary, is_name_tag, is_names
from .english import english
from .lexicon import HEADCOUNT
from .phrases import Phrase, noun_phrases
from .predicates import describe, pronoun_predicate
from .sentences import is_other_script
from .style import is_style
from .syntax import Entry, Prompt, Term
from .tagging import tag
from .things import candidates, last_resort, thing
from .tokens import Sentence, Token, at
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
    if name := _unlisted_subject(things, uncredited):
        things = sorted([*things, name], key=lambda one: one.noun.term)
    found = _merged([one for one in things if one.noun.term not in unwanted])
    entries = [
        Entry(one.noun.term, tuple(sorted({token.term for token in one.modifiers} - unwanted)))
        for one in _main_first(prompt, found)
    ]
    scripts = any(
        is_other_script(prompt.spell(word)) for word in prompt.words if word.start not in markup
    )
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
            others += (
                p for p, one in zip(phrases, found, strict=True) if not (one or IS_CREDIT(p))
            )
        ever_credited |= credited and not names
    return things, others


def _unlisted_subject(things: list[Candidate], others: list[Phrase]) -> Candidate | None:
    """A subject that the lexicon lacks: a character's name, or all that a prompt offers."""
    heads = [next(candidates(phrase)) for phrase in others]
    names = [one for one in heads if _is_someones_name(one.noun)]
    early = things[MAIN_OBJECTS].noun.term if len(things) > MAIN_OBJECTS else None
    tags = [one for one in names if is_name_tag(one.phrase.sentence)]
    tags = [one for one in tags if not early or one.noun.term < early]
    solo = any(phrase.head.text == "solo" for phrase in others)
    sorts = {one.noun.word.sort for one in things}
    solo |= (
        "person" not in sorts and "part" in sorts and any(p.head.text == "quality" for p in others)
    )
    if solo or any(HEADCOUNT.fullmatch(one.noun.text) for one in things):
        return next(iter(tags), None)
    if not things:
        return next(chain(names, *map(last_resort, others)), None)
    nobody = not any(one.noun.word.kind == "being" for one in things)
    leads = tags and tags[0].modifiers and tags[0].noun.term < things[0].noun.term
    return tags[0] if leads and nobody else None


def _is_someones_name(token: Token) -> bool:
    word = token.text.isalpha() and len(token.text) > 2
    return word and token.word.is_name and token.word.group != "place" and not is_style(token)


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
    if (
        phrase.determiner not in ("the", "this", "these")
        or at(sentence, phrase.start + 1).text == "other"
    ):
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

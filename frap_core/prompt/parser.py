"""Find a prompt's objects and their modifiers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import language_model
from .credits import is_artist, is_commentary, is_credit
from .english import english
from .phrases import Phrase, noun_phrases, pronoun_predicate
from .sentences import Sentence, Token, is_other_script
from .syntax import Entry, Prompt, Term
from .tagging import assign_roles
from .things import thing

MAIN_SUBJECTS = 6
"""In a crowded prompt, this many objects are moved to the front."""

NOT_ENGLISH = (
    "Some or all of the prompt does not read as English, and FRAP finds objects only in English. "
    "Type any that are missing into objects, one a line, spelled as in the prompt."
)

_Found = tuple[Token, list[Token]]


def find_objects(
    prompt: Prompt,
    sentences: Sequence[Sentence],
    held: set[Term],
    model: str | None,
    folders: tuple[Path, ...] = (),
) -> tuple[list[Entry], list[str]]:
    """The objects, the main ones first, and notes for the user. `held` words are left out.

    With no `model`, the lexicon alone decides.
    """
    readable = english(sentences)
    scripts = any(is_other_script(prompt.spell(word)) for word in prompt.words)
    if readable and model:
        _tag(readable, model, folders)
    for sentence in readable:
        assign_roles(sentence)
    entries = [
        Entry(noun.term, tuple(sorted({token.term for token in modifiers} - held)))
        for noun, modifiers in _main_first(prompt, _things(_phrases(readable), held))
    ]
    return entries, [NOT_ENGLISH] if scripts or len(readable) < len(sentences) else []


def _tag(sentences: Sequence[Sentence], model: str, folders: tuple[Path, ...]) -> None:
    nlp = language_model.load(model, folders)
    from spacy.tokens import Doc

    docs = (Doc(nlp.vocab, [token.text for token in sentence]) for sentence in sentences)
    for sentence, doc in zip(sentences, nlp.pipe(docs), strict=True):
        for token, tagged in zip(sentence, doc, strict=True):
            token.tag = tagged.tag_


def _phrases(sentences: Sequence[Sentence]) -> list[Phrase]:
    phrases: list[Phrase] = []
    subject, credited = None, False
    for sentence in sentences:
        found = noun_phrases(sentence)
        artist = bool(phrases) and is_artist(sentence, credited)
        credited = artist or (bool(found) and is_credit(found[-1]))
        if artist or is_commentary(found):
            continue
        if subject and sentence[0].role == "I":
            subject.described += pronoun_predicate(sentence)
        else:
            subject = next(filter(thing, found), None)
        phrases += found
    return phrases


def _things(phrases: Sequence[Phrase], held: set[Term]) -> list[_Found]:
    """One entry a thing. "The cat" after "a cat" is the same cat, and adds only what is new."""
    found: list[_Found] = []
    mentions: dict[str, list[list[Token]]] = defaultdict(list)
    for phrase in phrases:
        named = thing(phrase)
        if not named or named[0].term in held:
            continue
        noun, modifiers = named
        known = next(_antecedents(phrase, modifiers, mentions[noun.text]), None)
        if known is None:
            found.append(named)
            mentions[noun.text].append(modifiers)
        else:
            known += [token for token in modifiers if token in phrase.described]
    return found


def _antecedents(
    phrase: Phrase, modifiers: list[Token], earlier: list[list[Token]]
) -> Iterator[list[Token]]:
    """The modifiers of each recent mention that a definite phrase may repeat, the latest first."""
    opening = [token.text for token in phrase.sentence[phrase.start : phrase.start + 2]]
    if opening[0] not in ("the", "this", "these") or "other" in opening:
        return
    if phrase.before() in ("and", "or") and phrase.before(2) == phrase.head.text:
        return
    stated = {token.text for token in modifiers if token not in phrase.described}
    for known in reversed(earlier[-MAIN_SUBJECTS:]):
        if stated <= {token.text for token in known[:20]}:
            yield known


def _main_first(prompt: Prompt, found: list[_Found]) -> list[_Found]:
    """Prompt order, except that in a crowd the likeliest subjects move ahead of the rest.

    Those are the first object, what the user weighted up, and people and animals; last come
    parts of a body.
    """

    def rank(i: int) -> tuple[bool, float, bool, bool]:
        noun = found[i][0]
        return i > 0, -prompt.weight(noun.term), noun.word.kind != "being", noun.word.kind == "part"

    main = set(sorted(range(len(found)), key=rank)[:MAIN_SUBJECTS])
    return [found[i] for i in sorted(range(len(found)), key=lambda i: i not in main)]
